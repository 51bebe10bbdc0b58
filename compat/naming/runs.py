"""The rows of HELM's leaderboards for runs that differ in their adapter or their sheet."""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from compat.model.specs import is_class_name
from compat.naming.values import Label, setting_labels
from compat.paths import flatten
from compat.values import exact_text

_FILE_SCENARIO = "compat.helm.scenarios.FileScenario"


class Variant(NamedTuple):
    """What tells one use of an adapter from another: its method and its args."""

    method: str
    args_text: str

    @classmethod
    def of(cls, run_spec: Any) -> "Variant":
        return cls(run_spec.adapter_spec.method, exact_text(run_spec.adapter_spec.args))

    @property
    def args(self) -> Any:
        return json.loads(self.args_text)

    @property
    def is_extended(self) -> bool:
        return is_class_name(self.method) or self.args_text != "null"

    def __str__(self) -> str:
        return f"method {self.method}, args {json.dumps(self.args)}"


def uses_extension(run_spec: Any) -> bool:
    """Whether the run has a custom adapter, args or a ``from_file`` scenario."""
    return Variant.of(run_spec).is_extended or file_version(run_spec) is not None


def divide_rows(
    rows: Mapping[Any, list[Any]], groups: set[str]
) -> list[tuple[Any, Label, list[Any]]]:
    """Divide the rows of a HELM leaderboard, whose columns come from ``groups``, by variant.

    A row spans scenarios that use different methods by design, so dividing every row by method
    would scatter each model over the table. Only runs that compete for a column are set apart.
    So are two versions of one ``from_file`` sheet.

    ``rows`` maps an adapter spec, cut down to the keys that the table shows, to its runs. Each new
    row is such a spec without args, a label that is empty if the row needs none, and the runs.
    """
    apart = _set_apart(rows, groups)
    parts: dict[tuple[Any, Variant | None], list[Any]] = defaultdict(list)
    for spec, runs in rows.items():
        plain_spec = dataclasses.replace(spec, args=None)
        if not runs:
            parts.setdefault((plain_spec, None), [])
        for run in runs:
            variant = Variant.of(run.run_spec)
            parts[plain_spec, variant if (spec, variant) in apart else None].append(run)
    # What is left of a divided row is labelled too, if it is all of one variant.
    kinds = {part: {Variant.of(run.run_spec) for run in runs} for part, runs in parts.items()}
    divided = {dataclasses.replace(spec, args=None) for spec, _ in apart}
    labelled = {
        part: min(variants)
        for part, variants in kinds.items()
        if len(variants) == 1 and part[0] in divided
    }
    label_of = _variant_labels(set(labelled.values()))
    version_labels = _version_labels([run for runs in rows.values() for run in runs], groups)
    found = []
    for part, runs in parts.items():
        label = label_of[labelled[part]] if part in labelled else ()
        by_version: dict[Label, list[Any]] = {} if runs else {(): []}
        for run in runs:
            version = version_labels.get(file_version(run.run_spec), ())
            by_version.setdefault(version, []).append(run)
        found += [(part[0], label + version, same) for version, same in by_version.items()]
    return found


def file_version(run_spec: Any) -> tuple[str, str] | None:
    """The file's name in a ``from_file`` run, and as JSON all that decides its questions."""
    scenario = run_spec.scenario_spec
    if scenario.class_name != _FILE_SCENARIO:
        return None
    settings = {**scenario.args, "instructions": run_spec.adapter_spec.instructions}
    if "sha256" in settings:
        settings["sha256"] = str(settings["sha256"])[:8]
    return PurePosixPath(str(settings.get("path"))).name, exact_text(settings)


def _version_labels(runs: list[Any], groups: set[str]) -> dict[tuple[str, str] | None, Label]:
    """Labels for the versions of each file of which one column has several."""
    in_column: dict[tuple[str, str], set[str]] = defaultdict(set)
    for run in runs:
        if version := file_version(run.run_spec):
            for group in groups.intersection(run.run_spec.groups):
                in_column[group, version[0]].add(version[1])
    of_file: dict[str, set[str]] = defaultdict(set)
    for (_, name), versions in in_column.items():
        if len(versions) > 1:
            of_file[name] |= versions
    label_of: dict[tuple[str, str] | None, Label] = {}
    for name, versions in of_file.items():
        ordered = sorted(versions)
        parts = setting_labels([flatten(json.loads(text)) for text in ordered])
        label_of |= {(name, text): label for text, label in zip(ordered, parts, strict=True)}
    return label_of


def _set_apart(rows: Mapping[Any, list[Any]], groups: set[str]) -> set[tuple[Any, Variant]]:
    """The variants that need a row of their own, each with the spec of the row that it is in."""
    in_column: dict[str, set[tuple[Any, Variant]]] = defaultdict(set)
    in_scenario: dict[Any, set[tuple[Any, Variant]]] = defaultdict(set)
    apart = set()
    for spec, runs in rows.items():
        for run in runs:
            variant = Variant.of(run.run_spec)
            if spec.args is not None:  # The schema lists args in `adapter_keys_shown`.
                apart.add((spec, variant))
            for group in groups.intersection(run.run_spec.groups):
                in_column[group].add((spec, variant))
                if not variant.is_extended:
                    scenario = run.run_spec.scenario_spec
                    in_scenario[group, spec, scenario].add((spec, variant))
    for members in in_column.values():
        if len({variant for _, variant in members}) > 1:
            apart |= {(spec, variant) for spec, variant in members if variant.is_extended}
    return apart.union(*(members for members in in_scenario.values() if len(members) > 1))


def _variant_labels(variants: set[Variant]) -> dict[Variant, Label]:
    """Name each variant by what tells it from the others."""
    by_method: dict[str, list[Variant]] = defaultdict(list)
    for variant in sorted(variants):
        by_method[variant.method].append(variant)
    # A class is named without its module, unless two would then be the same.
    has_namesakes = len({method.rpartition(".")[2] for method in by_method}) < len(by_method)
    label_of = {}
    for method, peers in by_method.items():
        name = method if has_namesakes else method.rpartition(".")[2]
        start = (("method", name),) if len(by_method) > 1 or len(variants) == 1 else ()
        settings = [{} if peer.args is None else flatten({"args": peer.args}) for peer in peers]
        for variant, own, parts in zip(peers, settings, setting_labels(settings), strict=True):
            label_of[variant] = start + parts if own else start or (("args", "none"),)
    return label_of
