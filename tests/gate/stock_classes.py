"""The dataclasses of HELM 0.5.16's scenario_state.json as one module, with some fields replaced."""

import ast

from compat.gate.witnesses import class_places
from compat.paths import ABSENT
from compat.schemas.releases import release

HEAD = """\
from __future__ import annotations
from dataclasses import dataclass, field
from typing import Any, Literal, Union
"""
ROOT = "stock"


class _WithUnions(ast.NodeTransformer):
    """dacite 1.6 does not understand `X | None`."""

    def visit_BinOp(self, node):
        left, right = (ast.unparse(self.visit(each)) for each in (node.left, node.right))
        return ast.parse(f"Union[{left}, {right}]", mode="eval").body


def write_classes(folder, replaced=None, version="0.5.16"):
    """``replaced`` has, by the path of a field, the name, type and default that it has now."""
    snapshot, lines = release(version), [HEAD]
    for cls, _, selector in class_places(snapshot, "scenario_state.json"):
        lines += [] if selector else [f"@dataclass(kw_only=True)\nclass {cls}:"]
        for each in () if selector else snapshot.classes[cls].values():
            name, hint, default = (replaced or {}).get(each.path, (each.name, *each[2:]))
            if default is ABSENT and "None" in str(hint).split():
                default = None
            given = "" if default is ABSENT else f" = field(default_factory=lambda: {default!r})"
            spelt = ast.unparse(_WithUnions().visit(ast.parse(str(hint))))
            lines.append(f"    {name}: {spelt}{given}")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{ROOT}.py").write_text("\n".join(lines))
    return folder
