"""Gives runs that differ in method or args table rows of their own.

A row spans scenarios that use different methods by design, so splitting every row by method would
scatter each model over a leaderboard. Only runs that compete for a column are set apart.
"""

import dataclasses
import hashlib
import inspect
import json
from collections import defaultdict
from functools import cache, wraps
from typing import Any

from compat.helm.variants import Variant
from compat.model.paths import flatten

_LONGEST_VALUE = 40

Rows = dict[Any, list[Any]]
Label = tuple[tuple[str, str], ...]


def split_rows(create_table: Any) -> Any:
    signature = inspect.signature(create_table)

    @wraps(create_table)
    def create_split_table(*args: Any, **kwargs: Any) -> Any:
        call = signature.bind(*args, **kwargs)
        groups = {group.name for group, _ in call.arguments["columns"]}
        call.arguments["adapter_to_runs"] = _split(call.arguments["adapter_to_runs"], groups)
        return create_table(*call.args, **call.kwargs)

    return create_split_table


def _split(rows: Rows, groups: set[str]) -> Rows:
    apart = _set_apart(rows, groups)
    if not apart:
        return rows
    parts: dict[tuple[Any, Variant | None], list[Any]] = defaultdict(list)
    for spec, runs in rows.items():
        for run in runs:
            variant = Variant.of(run.run_spec)
            key = variant if (spec, variant) in apart else None
            parts[dataclasses.replace(spec, args=None), key].append(run)
    # What is left of a row is labelled too, if it is all of one kind.
    kinds = {part: {Variant.of(run.run_spec) for run in runs} for part, runs in parts.items()}
    divided = {dataclasses.replace(spec, args=None) for spec, _ in apart}
    labelled = {p: min(k) for p, k in kinds.items() if len(k) == 1 and p[0] in divided}
    labels = _labels(set(labelled.values()))
    return {
        _row(part[0], part[1], labels[labelled[part]] if part in labelled else ()): runs
        for part, runs in parts.items()
    }


def _set_apart(rows: Rows, groups: set[str]) -> set[tuple[Any, Variant]]:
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
                    in_scenario[group, spec, run.run_spec.scenario_spec].add((spec, variant))
    for members in in_column.values():
        if len({variant for _, variant in members}) > 1:
            apart |= {(spec, variant) for spec, variant in members if variant.is_extended}
    return apart.union(*(members for members in in_scenario.values() if len(members) > 1))


def _labels(variants: set[Variant]) -> dict[Variant, Label]:
    """Name each variant by what tells it from the others."""
    methods = {variant.method for variant in variants}
    short = {method: method.rpartition(".")[2] for method in methods}
    names = short if len(set(short.values())) == len(methods) else {each: each for each in methods}
    leaves = {variant: _leaves(variant) for variant in variants}
    labels = {}
    for variant in variants:
        peers = [leaves[other] for other in variants if other.method == variant.method]
        label = [leaf for leaf in leaves[variant] if not all(leaf in peer for peer in peers)]
        if len(methods) > 1 or len(variants) == 1:
            label.insert(0, ("method", names[variant.method]))
        labels[variant] = tuple(label or leaves[variant] or [("args", "none")])
    return labels


def _leaves(variant: Variant) -> list[tuple[str, str]]:
    args = {} if variant.args is None else {"args": variant.args}
    return [(path, _shortened(leaf)) for path, leaf in flatten(args).items()]


def _shortened(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    if len(text) <= _LONGEST_VALUE:
        return text
    digest = hashlib.sha256(ascii(text).encode()).hexdigest()[:6]
    return f"{text[: _LONGEST_VALUE - 10]}...#{digest}"


def _row(spec: Any, variant: Variant | None, label: Label) -> Any:
    values = {field.name: getattr(spec, field.name) for field in dataclasses.fields(spec)}
    return _row_class(spec.__class__)(**values, row=(variant, label))


@cache
def _row_class(spec_class: Any) -> Any:
    return dataclasses.make_dataclass("Row", [("row", Any, None)], bases=(spec_class,), frozen=True)


def label_rows(simplify: Any) -> Any:
    @wraps(simplify)
    def simplify_split_rows(items: list[dict[str, Any]], priority_keys: list[str]) -> Any:
        if any("behaves_like" in item for item in items):
            # The schema shows it, and HELM fails on a key that only some rows have.
            items = [{"behaves_like": "itself"} | item for item in items]
        if not any("row" in item for item in items):
            return simplify(items, priority_keys)
        labels = [dict(item.pop("row")[1]) for item in items]
        distinct = [item for index, item in enumerate(items) if item not in items[:index]]
        simplified = simplify(distinct, priority_keys)
        return [
            simplified[distinct.index(item)] | label
            for item, label in zip(items, labels, strict=True)
        ]

    return simplify_split_rows
