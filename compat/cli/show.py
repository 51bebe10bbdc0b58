"""``helm-compat show``."""

import json
from typing import Any

import click

from compat.cli import output
from compat.cli.output import number_text, print_line, print_table
from compat.cli.run_options import filter_options, paths_argument
from compat.errors import CompatError
from compat.model.notes import Notes, counted
from compat.paths import flatten
from compat.runs.filters import Patterns
from compat.runs.run import RunFolder
from compat.scores.groups import Groups
from compat.show import call_views, find_shown, instance_views, overview, token_totals
from compat.tables.columns import IDENTITY_ROOTS, stored_spec

_SCORES_PER_RUN = 3


@click.command()
@paths_argument
@click.option(
    "--schema",
    metavar="FILE",
    help="A HELM schema that names the main metrics.  [default: the suite's schema.json]",
)
@filter_options
@output.format_option()
def show(
    paths: tuple[str, ...], schema: str | None, output_format: str, **filters: Patterns
) -> None:
    """Show a run's spec, main scores, instance data and model calls, or list several runs."""
    with output.collected_remarks() as remarks:
        shown = find_shown(paths, schema, remarks.errors.append, **filters)
    if shown.is_one_run:
        for run in shown.runs:
            _show_run(run, shown.groups, output_format, remarks)
    else:
        _show_suite(shown.runs, shown.groups, output_format, remarks)
    raise click.exceptions.Exit(int(bool(remarks.errors)))


def _overview(run: RunFolder, groups: Groups | None, remarks: output.Remarks) -> dict[str, Any]:
    notes = Notes()
    view = overview(run, groups, notes, remarks.errors.append)
    remarks.notes += notes.as_list()
    return view


def _show_suite(
    runs: list[RunFolder], groups: Groups | None, output_format: str, remarks: output.Remarks
) -> None:
    views = []
    for run in runs:
        try:
            views.append(_overview(run, groups, remarks))
        except CompatError as error:
            remarks.errors.append(error)
    if output_format == "json":
        output.print_json({"runs": views} | remarks.as_json())
        return
    headers = ["Suite", "Run", "Main scores"]
    suites = {run.path: run.suite for run in runs}
    rows = [[suites[v["path"]], v["name"] or v["path"], _scores_text(v["scores"])] for v in views]
    first = 0 if len(set(suites.values())) > 1 else 1
    if rows:
        print_table(headers[first:], [row[first:] for row in rows])
        print_line(f"{counted(len(rows), 'run')}.")
    remarks.print()


def _scores_text(scores: list[dict[str, Any]]) -> str:
    texts = [f"{_score_name(each)} {number_text(each['mean'])}" for each in scores]
    if len(texts) > _SCORES_PER_RUN:
        texts[_SCORES_PER_RUN:] = [f"and {len(texts) - _SCORES_PER_RUN:,} more"]
    return ", ".join(texts) or "none"


def _score_name(score: dict[str, Any]) -> str:
    return f"{score['name']} ({score['split']})" if score["split"] else str(score["name"])


def _show_run(
    run: RunFolder, groups: Groups | None, output_format: str, remarks: output.Remarks
) -> None:
    try:
        view = _overview(run, groups, remarks)
        view["spec"] = stored_spec(run)
        if output_format == "json":
            view["model_calls"] = call_views(run)
            output.print_json_with_list(view | remarks.as_json(), "instances", instance_views(run))
            return
        _print_spec(view)
        scores = {_score_name(each): number_text(each["mean"]) for each in view["scores"]}
        _print_texts("Main scores", scores)
        _print_instances(run)
        _print_calls(call_views(run))
    except CompatError as error:
        remarks.errors.append(error)
    remarks.print()


def _print_spec(view: dict[str, Any]) -> None:
    spec = view["spec"]
    adapter = spec.pop("adapter_spec", {})
    adapter.pop("args", None)
    names = {key: view[key] for key in ("name", "fingerprint", "task") if view[key] is not None}
    _print_pairs("Run", names | flatten(spec))
    _print_pairs("Adapter", flatten(adapter))
    _print_pairs("Adapter args", flatten(view["args"]))


def _print_instances(run: RunFolder) -> None:
    total = with_data = 0
    for view in instance_views(run):
        total += 1
        pairs = {
            f"{field}{'' if path.startswith('[') else '.'}{path}": value
            for field in ("data", "extra_data")
            for path, value in view[field].items()
        }
        with_data += bool(pairs)
        perturbed = f" ({view['perturbation']['name']})" if view["perturbation"] else ""
        _print_pairs(f"Instance {view['id']}{perturbed}", pairs)
    if run.has_records:
        print_line(f"{counted(total, 'instance')}, {with_data:,} with data or extra_data.")
    else:
        print_line("No instances: the run has no scenario_state.json or instances.json.")


def _print_calls(calls: list[dict[str, Any]]) -> None:
    if not calls:
        return
    print_line()
    for call in calls:
        title = "Model call for no instance"
        if call["id_occurrence"] is not None:
            perturbed = f" ({call['perturbation']})" if call["perturbation"] else ""
            trial = f", trial {call['train_trial_index']}" if call["train_trial_index"] else ""
            title = f"Model call for instance {call['instance_id']}{perturbed}{trial}"
        own = {key: it for key, it in call.items() if key not in IDENTITY_ROOTS and it is not None}
        _print_pairs(title, own)
    prompt, completion = (
        "uncounted" if total is None else f"{total:,}" for total in token_totals(calls).values()
    )
    print_line(
        f"{counted(len(calls), 'model call')}, with {prompt} prompt tokens and {completion} output "
        "tokens."
    )


def _print_pairs(title: str, pairs: dict[str, Any]) -> None:
    _print_texts(title, {key: json.dumps(each, ensure_ascii=False) for key, each in pairs.items()})


def _print_texts(title: str, texts: dict[str, str]) -> None:
    if texts:
        print_line(title)
        width = min(max(map(len, texts)), 40)
        for name, text in texts.items():
            print_line(f"  {name:<{width}}  {text}")
        print_line()
