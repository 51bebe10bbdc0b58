"""Before 0.4.0, ``model`` named both a model and its host. The 0.4.0 registry splits the two."""

import json
import os
from functools import cache
from typing import Any, NamedTuple


class Deployment(NamedTuple):
    deployment: str
    model: str


@cache
def _registry() -> dict[str, Deployment]:
    with open(os.path.join(os.path.dirname(__file__), "deployments.json"), "rb") as table:
        return {name: Deployment(**facts) for name, facts in json.load(table).items()}


def deployment_of(old_model: Any) -> Deployment | None:
    return _registry().get(old_model) if isinstance(old_model, str) else None
