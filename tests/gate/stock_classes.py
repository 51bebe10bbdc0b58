"""The dataclasses of HELM 0.5.16's scenario_state.json as one module, with some fields replaced."""

import ast
import re
from functools import cache

import compat

HEAD = """\
from __future__ import annotations
from dataclasses import dataclass, field
from typing import Any, Literal, Union
"""
ROOT = "stock"
REQUIRED = object()


class _WithUnions(ast.NodeTransformer):
    """dacite 1.6 does not understand `X | None`."""

    def visit_BinOp(self, node):
        left, right = (ast.unparse(self.visit(side)) for side in (node.left, node.right))
        return ast.parse(f"Union[{left}, {right}]", mode="eval").body


@cache
def stock_classes(version="0.5.16"):
    """The name, type and default of each field, by class."""
    declared, found, pending = compat.schema(release=version)["classes"], {}, ["ScenarioState"]
    while pending:
        if (cls := pending.pop()) in declared and cls not in found:
            base = declared.get(declared[cls].get("extends"), {"fields": {}})
            fields = (base["fields"] | declared[cls]["fields"]).items()
            found[cls] = {
                key: (key, own["type"], own.get("default", REQUIRED)) for key, own in fields
            }
            pending += [word for _, own in fields for word in re.findall(r"\w+", own["type"])]
    return found


def write_classes(folder, replaced=None, version="0.5.16"):
    """``replaced`` has, by the path of a field, the name, type and default that it has now."""
    lines = [HEAD]
    for cls, fields in stock_classes(version).items():
        lines.append(f"@dataclass(kw_only=True)\nclass {cls}:")
        for key, declared in fields.items():
            name, hint, default = (replaced or {}).get(f"{cls}.{key}", declared)
            if default is REQUIRED and "None" in hint.split():
                default = None
            given = "" if default is REQUIRED else f" = field(default_factory=lambda: {default!r})"
            spelt = ast.unparse(_WithUnions().visit(ast.parse(hint)))
            lines.append(f"    {name}: {spelt}{given}")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{ROOT}.py").write_text("\n".join(lines))
    return folder
