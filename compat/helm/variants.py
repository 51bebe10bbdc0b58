"""What tells one use of an adapter from another: its method and its args."""

import json
from typing import Any, NamedTuple


def is_class_name(method: str) -> bool:
    return "." in method


def args_text(adapter_spec: Any) -> str:
    """A form of args to compare and hash: key order does not count, and 1, 1.0 and true differ."""
    return json.dumps(adapter_spec.args, sort_keys=True)


class Variant(NamedTuple):
    method: str
    args_text: str

    @classmethod
    def of(cls, run_spec: Any) -> "Variant":
        return cls(run_spec.adapter_spec.method, args_text(run_spec.adapter_spec))

    @property
    def args(self) -> Any:
        return json.loads(self.args_text)

    @property
    def is_extended(self) -> bool:
        return is_class_name(self.method) or self.args_text != "null"

    def __str__(self) -> str:
        return f"method {self.method}, args {self.args_text}"
