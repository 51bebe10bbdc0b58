"""What changes in ``helm-summarize``, so that HELM's web page shows data, args and categories."""

import dataclasses
import inspect
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

from compat.errors import CompatError
from compat.helm import metrics
from compat.helm.active_run import result_with
from compat.helm.runners import NAME_ADVICE, are_different_runs, spell_args_as_text
from compat.helm.subclasses import added_fields, parts_of
from compat.naming.runs import Variant, divide_rows
from compat.naming.values import Label, digest
from compat.paths import flatten, json_path
from compat.text import natural_order
from compat.values import unique_keys

# The page cuts a header of more than 30 UTF-16 units after the first 27.
_LONGEST_HEADER, _KEPT_OF_A_HEADER = 30, 27
_TOOLTIPS = {
    "args": "The settings of the adapter, as JSON.",
    "behaves_like": "The built-in method that the custom adapter is scored and shown as.",
}


def list_data_as_annotations(read_state: Any, scenario_state_path: str) -> Any:
    with _reading_file(scenario_state_path):
        scenario_state = read_state(scenario_state_path)
    panels = {instance: _panels(instance) for instance in scenario_state.instances}
    states = [
        _for_display(state, panels[state.instance]) for state in scenario_state.request_states
    ]
    return replace(scenario_state, request_states=states)


def _panels(instance: Any) -> dict[str, dict[str, str]]:
    contents = {
        "instance data": flatten(instance.data),
        "instance extra_data": flatten(instance.extra_data),
        "instance fields": _subclass_fields(instance),
    }
    return {title: _as_texts(values) for title, values in contents.items() if values}


def _as_texts(leaves: dict[str, Any]) -> dict[str, str]:
    """Each leaf as text, since JavaScript would round a large integer and show 1.0 as 1."""
    texts = {}
    for path, leaf in leaves.items():
        # The page takes an object with a key named "constructor" for a leaf.
        key = '["constructor"]' if path == "constructor" else path
        texts[key] = leaf if isinstance(leaf, str) else json.dumps(leaf, ensure_ascii=False)
    return texts


def _subclass_fields(instance: Any) -> dict[str, Any]:
    """The fields that subclasses add, each at its path in the instance."""
    paths = {}
    for keys, part in parts_of(instance):
        # A perturbed instance repeats its original input here.
        if not (instance.perturbation and keys[:1] == ("contrast_inputs",)):
            place = json_path(keys).removeprefix("$").removeprefix(".")
            for path, leaf in flatten(added_fields(part)).items():
                paths[f"{place}.{path}" if place else path] = leaf
    return paths


def _for_display(state: Any, panels: dict[str, dict[str, str]]) -> Any:
    own, added = state.annotations or {}, {}
    for title, pairs in panels.items():
        while title in own:  # An adapter's or annotator's annotation keeps its name.
            title += " (from the scenario)"
        added[title] = pairs
    if not (added or own):
        return state
    # The display files leave out a state without a result, and with it the instance's data.
    result = state.result or result_with("(dry run: not sent)", state.request)
    return replace(state, annotations=added | own, result=result)


def read_run_for_page(read_run: Any, summarizer: Any, run_path: str) -> Any:
    spec_file = os.path.join(run_path, "run_spec.json")
    with _reading_file(spec_file):
        run = read_run(summarizer, run_path)
        if run.run_spec.adapter_spec.args is not None:
            _respell_args(spec_file)
    return run


def refuse_across_suites(read_runs: Any, summarizer: Any) -> None:
    read_runs(summarizer)
    first_of_name: dict[str, Any] = {}
    for run in summarizer.runs:
        first = first_of_name.setdefault(run.run_spec.name, run)
        if are_different_runs(Variant.of(first.run_spec), Variant.of(run.run_spec)):
            raise CompatError(
                f"has the same run name as {first.run_path} but another method or args, and "
                f"the web page finds runs by name; {NAME_ADVICE}, or summarize them apart",
                file=run.run_path,
            )


def _respell_args(spec_file: str) -> None:
    """Rewrite a run_spec.json that has args as an object, since the page reads it directly."""
    from helm.common.hierarchical_logger import hlog

    from compat.storage.atomic import atomic_write

    raw = json.loads(Path(spec_file).read_bytes(), object_pairs_hook=unique_keys)
    if isinstance(raw["adapter_spec"]["args"], dict):
        hlog(
            f"Rewriting args as JSON text in {spec_file}, since an object would blank the run page"
        )
        spell_args_as_text(raw)
        with atomic_write(spec_file) as stream:
            stream.write(json.dumps(raw, indent=2).encode())


@contextmanager
def _reading_file(file: str) -> Iterator[None]:
    """Find our own error inside cattrs' nested exception groups, and raise it with the file."""
    try:
        yield
    except Exception as error:
        refusal = next(_refusals(error), None)
        if refusal is None:
            raise
        raise CompatError(
            f"{refusal} (`helm-compat check` gives the full path)", file=file
        ) from None


def _refusals(error: BaseException) -> Iterator[CompatError]:
    if isinstance(error, CompatError):
        yield error
    for inner in getattr(error, "exceptions", ()):
        yield from _refusals(inner)


def describe_new_fields(get_fields: Any) -> Any:
    from helm.benchmark.presentation.schema import Field

    return get_fields() + [Field(name, description=text) for name, text in _TOOLTIPS.items()]


def split_rows(create_table: Any, *args: Any, **kwargs: Any) -> Any:
    """Give a row of their own to runs that compete for a cell and must not be averaged."""
    call = inspect.signature(create_table).bind(*args, **kwargs)
    groups = {group.name for group, _ in call.arguments["columns"]}
    rows = divide_rows(call.arguments["adapter_to_runs"], groups)
    if not any(label for _, label, _ in rows):
        return create_table(*args, **kwargs)
    call.arguments["adapter_to_runs"] = {_row(spec, label): runs for spec, label, runs in rows}
    table = create_table(*call.args, **call.kwargs)
    for row in table.rows:
        _link_to_runs(row)
    return table


def _link_to_runs(row: list[Any]) -> None:
    """Name the row's runs in each cell. The page would look for them by model, and find none."""
    if names := list(dict.fromkeys(name for cell in row for name in cell.run_spec_names or ())):
        for index, cell in enumerate(row[1:], 1):
            if not cell.run_spec_names and cell.value is not None:
                row[index] = replace(cell, run_spec_names=names)


def _row(spec: Any, label: Label) -> Any:
    """The adapter spec with one more field, which makes it another row and carries its label."""
    values = {field.name: getattr(spec, field.name) for field in dataclasses.fields(spec)}
    return _row_class(spec.__class__)(**values, row=label)


@cache
def _row_class(spec_class: Any) -> Any:
    return dataclasses.make_dataclass("Row", [("row", Any, None)], bases=(spec_class,), frozen=True)


def label_rows(simplify: Any, items: list[dict[str, Any]], priority_keys: list[str]) -> Any:
    """Add the label from ``split_rows`` to the settings that HELM shows beside a row's model."""
    if any("behaves_like" in item for item in items):
        # The group lists it in adapter_keys_shown, and HELM fails unless every row has it.
        items = [{"behaves_like": "itself"} | item for item in items]
    if not any("row" in item for item in items):
        return simplify(items, priority_keys)
    labels = [dict(item.pop("row")) for item in items]
    distinct = [item for index, item in enumerate(items) if item not in items[:index]]
    simplified = simplify(distinct, priority_keys)
    return [
        simplified[distinct.index(item)] | label for item, label in zip(items, labels, strict=True)
    ]


def merge_perturbations(get_unique_stat: Any, stats: list[Any], matcher: Any) -> Any:
    """Show HELM's tables each perturbation without the fields that stock HELM drops."""
    from helm.benchmark.augmentations.perturbation_description import PerturbationDescription
    from helm.common.codec import PERTURBATION_NAME_TO_DESCRIPTION

    def as_stock_reads_it(stat: Any) -> Any:
        full = stat.name.perturbation
        if full is None:
            return stat
        cls = PERTURBATION_NAME_TO_DESCRIPTION.get(full.name, PerturbationDescription)
        known = {key: value for key, value in vars(full).items() if key in cls.__dataclass_fields__}
        name = replace(stat.name, perturbation=cls(**known))
        return replace(stat, name=name)

    if matcher.perturbation_name is not None:
        stats = [as_stock_reads_it(stat) for stat in stats]
    return get_unique_stat(stats, matcher)


def _category_stats(run: Any) -> Iterator[tuple[str, str, str, Any]]:
    """The metric, path, category and stat of each score by category."""
    for score_by in metrics.metrics_of_class(run.run_spec, metrics.ScoreBy):
        prefix = metrics.stat_prefix(score_by.metric, score_by.path)
        for stat in run.stats:
            if stat.name.name.startswith(prefix):
                yield score_by.metric, score_by.path, stat.name.name[len(prefix) : -1], stat


def _field(schema: Any, metric: str) -> Any:
    from helm.benchmark.presentation.schema import Field

    return schema.name_to_metric.get(metric) or Field(metric)


def describe_categories(check_metrics_defined: Any, summarizer: Any) -> None:
    """Add the stats of ``score_by`` to the leaderboard schema, each described like its metric."""
    schema, added = summarizer.schema, {}
    for run in summarizer.runs:
        for metric, path, category, stat in _category_stats(run):
            whole = _field(schema, metric)
            added[stat.name.name] = replace(
                whole,
                name=stat.name.name,
                display_name=f"{whole.display_name or metric} where {path} is {category}",
                short_display_name=category,
            )
    if fields := [field for name, field in added.items() if name not in schema.name_to_metric]:
        summarizer.schema = replace(schema, metrics=[*schema.metrics, *fields])
    check_metrics_defined(summarizer)


def add_tables(create_tables: Any, summarizer: Any, group: Any) -> list[Any]:
    """Add a table for each ``score_by`` of the group's runs, with a column for each category."""
    own, added = create_tables(summarizer, group), list(_tables(summarizer, group))
    if not added:
        return list(own)
    # Each table now is a tab, and HELM gives that of a scenario without args no title.
    name = group.display_name or group.name
    titled = [table if table.title.strip() else replace(table, title=name) for table in own]
    return sorted([*titled, *added], key=lambda table: len(table.header) < 2)


def _tables(summarizer: Any, group: Any) -> Iterator[Any]:
    from helm.benchmark.presentation.summarize import get_coarse_adapter_spec

    columns: dict[tuple[str, str, Any], dict[str, str]] = defaultdict(dict)
    # Runs without categories are here too, since a row's label says how it differs from them.
    rows = defaultdict(list)
    for spec, runs in summarizer.group_adapter_to_runs[group.name].items():
        for run in summarizer.filter_runs_by_visibility(runs, group):
            row = get_coarse_adapter_spec(spec, adapter_keys_shown=group.adapter_keys_shown)
            rows[row].append(run)
            for metric, path, category, stat in _category_stats(run):
                if stat.name.perturbation is None:
                    columns[metric, path, stat.name.split][category] = stat.name.name
    main_split = group.environment.get("main_split", "test")
    for metric, path, split in sorted(columns, key=lambda key: key[2] != main_split):
        title = f"{_field(summarizer.schema, metric).get_short_display_name()} by {path}"
        title += "" if split in (main_split, None) else f" ({split})"
        names = columns[metric, path, split]
        stat_names = {category: names[category] for category in sorted(names, key=natural_order)}
        yield _table(summarizer, group, title, stat_names, split, rows)


def _table(
    summarizer: Any, group: Any, title: str, stat_names: dict[str, str], split: Any, rows: Any
) -> Any:
    from helm.benchmark.presentation.schema import MetricGroup, MetricNameMatcher

    class ExactMatcher(MetricNameMatcher):  # type: ignore[misc]
        def substitute(self, environment: Any) -> Any:
            # HELM would run the name as a Mako template, and a category is a dataset's text.
            return self

    # The name becomes part of a file name.
    name = f"{re.sub(r'[^A-Za-z0-9]+', '-', title)[:60]}-{digest(title)}"
    matchers = [ExactMatcher(stat_name, split) for stat_name in stat_names.values()]
    summarizer.schema.name_to_metric_group[name] = MetricGroup(name, metrics=matchers)

    def create_cell(runs: list[Any], matcher: Any, **options: Any) -> Any:
        # HELM would log a warning for each category that a run does not have.
        having = [run for run in runs if any(matcher.matches(stat.name) for stat in run.stats)]
        return summarizer.create_cell(having, matcher, **options)

    without_warnings = copy(summarizer)
    without_warnings.create_cell = create_cell
    table = without_warnings.create_group_table(
        name=name,
        title=title,
        adapter_to_runs=rows,
        columns=[(replace(group, metric_groups=[name]), name)],
        is_scenario_table=False,
    )
    model, *categories = table.header
    titles = zip(categories, _headers(list(stat_names)), strict=True)
    return replace(
        table,
        header=[model, *(replace(cell, value=text) for cell, text in titles)],
        rows=[row for row in table.rows if any(cell.value is not None for cell in row[1:])],
    )


def _headers(categories: list[str]) -> list[str]:
    """A column header for each category. No two look the same once the page has cut them."""
    texts = list(categories)
    for alike in _looking_alike(texts):
        letters = zip(*(texts[index] for index in alike), strict=False)
        # Keep the first 8 characters, and resume 6 before the first one that differs.
        start = len(list(takewhile(lambda column: len(set(column)) == 1, letters))) - 6
        for index in alike if start > 8 else ():
            texts[index] = f"{texts[index][:8]}\N{HORIZONTAL ELLIPSIS}{texts[index][start:]}"
    # Texts that differ in several places may still look alike. Their tooltips have them whole.
    uses = Counter(map(_as_cut, texts))
    return [
        text if uses[_as_cut(text)] == 1 else f"({number}) {text}"
        for number, text in enumerate(texts, 1)
    ]


def _looking_alike(texts: list[str]) -> list[list[int]]:
    places = defaultdict(list)
    for index, text in enumerate(texts):
        places[_as_cut(text)].append(index)
    return [alike for alike in places.values() if len(alike) > 1]


def _as_cut(header: str) -> str:
    """What the page shows of a header. A browser shows several spaces as one."""
    units = header.encode("utf-16-le", "surrogatepass")
    if len(units) > 2 * _LONGEST_HEADER:
        units = units[: 2 * _KEPT_OF_A_HEADER]
    return " ".join(units.decode("utf-16-le", "surrogatepass").split())
