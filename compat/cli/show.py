"""``helm-compat show``."""

import json
from typing import Any

import click

from compat.cli import output
from compat.cli.output import print_line, print_table
from compat.cli.run_options import filter_options, paths_argument
from compat.errors import CompatError
from compat.model.notes import counted
from compat.naming.values import number_text
from compat.paths import flatten
from compat.runs.filters import Patterns
from compat.show import ShownRun
from compat.show import show as show_runs
from compat.tables.columns import IDENTITY_ROOTS

_SCORES_PER_RUN = 3


@click.command()
@paths_argument
@click.option(
    "--schema",
    metavar="FILE",
    help="A leaderboard schema that names the main metrics.  [default: the suite's schema.json]",
)
@filter_options
@output.format_option()
def show(
    paths: tuple[str, ...], schema: str | None, output_format: str, **filters: Patterns
) -> None:
    """Show a run's spec, main scores, instance data and model calls, or list several runs."""
    with output.collected_remarks() as remarks:
        report = show_runs(paths, schema=schema, on_error=remarks.errors.append, **filters)
    remarks.notes += report.notes
    if report.is_one_run:
        _print_run(report.runs[0], output_format, remarks)
    elif output_format == "json":
        output.print_json(report.as_json() | remarks.as_json())
    else:
        _print_list(report.runs)
        remarks.print()
    raise click.exceptions.Exit(1 if remarks.errors else 0)


def _print_list(runs: list[ShownRun]) -> None:
    headers = ["Suite", "Run", "Main scores"]
    rows = [[run.folder.suite, run.folder.spec.name, _scores_text(run.scores)] for run in runs]
    if len({run.folder.suite for run in runs}) == 1:
        headers, rows = headers[1:], [row[1:] for row in rows]
    if rows:
        print_table(headers, rows)
        print_line(f"{counted(len(rows), 'run')}.")


def _scores_text(scores: list[dict[str, Any]]) -> str:
    texts = [f"{_score_name(score)} {number_text(score['mean'])}" for score in scores]
    if len(texts) > _SCORES_PER_RUN:
        texts[_SCORES_PER_RUN:] = [f"and {len(texts) - _SCORES_PER_RUN:,} more"]
    return ", ".join(texts) or "none"


def _score_name(score: dict[str, Any]) -> str:
    return f"{score['name']} ({score['split']})" if score["split"] else str(score["name"])


def _print_run(run: ShownRun, output_format: str, remarks: output.Remarks) -> None:
    try:
        details = run.details()
        if output_format == "json":
            output.print_json_with_list(details | remarks.as_json(), "instances", run.instances())
            return
        _print_spec(details)
        scores = {_score_name(score): number_text(score["mean"]) for score in run.scores}
        _print_texts("Main scores", scores)
        _print_instances(run)
        _print_calls(details["model_calls"])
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


def _print_instances(run: ShownRun) -> None:
    total = with_data = 0
    for view in run.instances():
        total += 1
        pairs = {
            f"{field}{'' if path.startswith('[') else '.'}{path}": value
            for field in ("data", "extra_data")
            for path, value in view[field].items()
        }
        with_data += bool(pairs)
        perturbed = f" ({view['perturbation']['name']})" if view["perturbation"] else ""
        _print_pairs(f"Instance {view['id']}{perturbed}", pairs)
    if run.folder.has_records:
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
        own = {
            key: value
            for key, value in call.items()
            if key not in IDENTITY_ROOTS and value is not None
        }
        _print_pairs(title, own)
    columns = (
        [call[name] for call in calls] for name in ("num_prompt_tokens", "num_output_tokens")
    )
    prompt, completion = (
        "uncounted" if None in counts else f"{sum(counts):,}" for counts in columns
    )
    print_line(
        f"{counted(len(calls), 'model call')}, with {prompt} prompt tokens and {completion} output "
        "tokens."
    )


def _print_pairs(title: str, pairs: dict[str, Any]) -> None:
    _print_texts(
        title, {key: json.dumps(value, ensure_ascii=False) for key, value in pairs.items()}
    )


def _print_texts(title: str, texts: dict[str, str]) -> None:
    if texts:
        print_line(title)
        width = min(max(map(len, texts)), 40)
        for name, text in texts.items():
            print_line(f"  {name:<{width}}  {text}")
        print_line()
