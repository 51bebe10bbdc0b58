"""``helm-compat preview``."""

import difflib
import json
import os
import traceback
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import click

from compat.cli.output import format_option, print_json, print_line
from compat.helm import activation, previews
from compat.helm.messages import is_in_users_code
from compat.helm.previews import PlannedRequest, PlannedRun, Preview
from compat.model.notes import counted
from compat.paths import flatten
from compat.text import printable

_SHOWN = 3
_ALWAYS_SHOWN = ("model", "temperature", "max_tokens")
_AROUND_A_CHANGE = 60


@click.command()
@click.argument("entries", nargs=-1, metavar="ENTRY...")
@click.option("-c", "--conf-paths", multiple=True, metavar="FILE", help="A conf file of entries.")
@click.option(
    "--model", "models", multiple=True, metavar="NAME", help="Use this model in every entry."
)
@click.option(
    "-m",
    "--max-eval-instances",
    type=click.IntRange(min=1),
    metavar="N",
    help="Sample instances as helm-run does. Default: all.",
)
@click.option(
    "--limit",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"Requests to show of each run. Default: {_SHOWN}, and all in JSON.",
)
@click.option(
    "--plugins", multiple=True, metavar="MODULE", help="A module or file to import first."
)
@click.option("--local-path", default="prod_env", help="The folder of your own model deployments.")
@click.option(
    "-o", "--output-path", default="benchmark_output", help="Where scenarios download to."
)
@format_option()
def preview(
    entries: tuple[str, ...], limit: int | None, output_format: str, **options: Any
) -> None:
    """Show the requests that a run entry would send, without sending them.

    ENTRY is as for helm-run, or a .conf file. This needs no account and writes no run.
    """
    try:
        result = previews.preview(*entries, **options)
    except Exception as error:
        if not is_in_users_code(error):
            raise
        traceback.print_exc()
        raise click.exceptions.Exit(2) from None
    if output_format == "json":
        print_json(result.to_json(limit))
        return
    _print_runs(result, _SHOWN if limit is None else limit)
    if not activation.hook_files():
        result.notes.add("helm-run needs `helm-compat enable` for the keys that this tool adds")
    for note in result.notes.as_list():
        click.echo(printable(f"note: {note}"), err=True)
    totals = _totals(result.num_requests, result.num_prompt_tokens, result.tokens_are_estimated)
    print_line(f"Nothing was sent. {counted(len(result.runs), 'run')}: {totals}.")


def _totals(requests: int, tokens: int | None, estimated: bool) -> str:
    amount = "uncounted prompt tokens" if tokens is None else counted(tokens, "prompt token")
    if estimated and tokens:
        amount = f"about {amount}"
    return f"{counted(requests, 'request')}, {amount}"


def _print_runs(result: Preview, limit: int) -> None:
    first_of_scenario: dict[Any, tuple[int, PlannedRun]] = {}
    for number, run in enumerate(result.runs, 1):
        totals = _totals(run.num_requests, run.num_prompt_tokens, result.tokens_are_estimated)
        print_line(f"Run {number}: {run.spec.name}")
        if len(result.runs) > 1:
            print_line(totals)
        first_number, first = first_of_scenario.setdefault(run.spec.scenario_spec, (number, run))
        if first is not run and _instance_ids(first) == _instance_ids(run):
            lines = _differences(first_number, first, run, limit)
        else:
            lines = (line for planned in run.requests[:limit] for line in _whole(planned))
        for line in lines:
            print_line(line)
        print_line()


def _instance_ids(run: PlannedRun) -> list[str | None]:
    return [planned.instance and planned.instance.id for planned in run.requests]


def _whole(planned: PlannedRequest) -> Iterator[str]:
    yield from ("", _title(planned))
    yield from (f"  {line}" for line in _lines(planned))


def _differences(number: int, first: PlannedRun, run: PlannedRun, limit: int) -> Iterator[str]:
    pairs = zip(first.requests, run.requests, strict=True)
    differing = [
        (one, other)
        for one, other in pairs
        if one.request != other.request or one.answer != other.answer
    ]
    if not differing:
        yield f"Every request is the same as in run {number}."
        return
    yield f"{len(differing):,} of them differ from run {number} (-) as shown (+)."
    for one, other in differing[:limit]:
        yield from ("", _title(other))
        before, after = _lines(one), _lines(other)
        for kind, *span in difflib.SequenceMatcher(None, before, after, False).get_opcodes():
            old, new = before[span[0] : span[1]], after[span[2] : span[3]]
            if kind != "equal":
                if len(old) == len(new) == 1:
                    old, new = [_near_change(old[0], new[0])], [_near_change(new[0], old[0])]
                yield from (f"- {line}" for line in old)
                yield from (f"+ {line}" for line in new)


def _near_change(line: str, other: str) -> str:
    """A long line without most of what it shares with the other."""
    start = _shared_length(line, other) - _AROUND_A_CHANGE
    end = _shared_length(line[::-1], other[::-1]) - _AROUND_A_CHANGE
    kept = line[max(start, 0) : max(len(line) - max(end, 0), start + _AROUND_A_CHANGE)]
    before = "| ..." if start > 0 else ""
    after = "" if line.endswith(kept) else "..."
    return before + kept + after


def _shared_length(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071


def _title(planned: PlannedRequest) -> str:
    instance = planned.instance
    title = f"Instance {instance.id}" if instance else "No instance"
    if instance and instance.perturbation:
        title += f" ({instance.perturbation.name})"
    return f"{title}, through call_model" if planned.caller else title


def _lines(planned: PlannedRequest) -> list[str]:
    """A request's text, its settings that are not HELM's defaults, and its instance's data."""
    request = planned.request
    texts = [(f"{turn.get('role')}:", turn.get("content")) for turn in request.messages or ()]
    for part in request.multimodal_prompt.media_objects if request.multimodal_prompt else ():
        texts.append((f"{part.content_type}:", part.text or part.location))
    lines = []
    for heading, text in texts or [("", request.prompt)]:
        lines += [heading] if heading else []
        lines += [f"| {line}" if line else "|" for line in str(text).split("\n")]
    default = type(request)()
    settings = [
        f"{name}={_shown(getattr(request, name))}"
        for name in (field.name for field in fields(request))
        if name not in ("prompt", "messages", "multimodal_prompt")
        if name != "model_deployment" or request.model_deployment != request.model
        if name in _ALWAYS_SHOWN or getattr(request, name) != getattr(default, name)
    ]
    lines.append(" ".join(settings))
    if planned.answer is not None:
        lines.append(f"answered without being sent: {_shown(planned.answer)}")
    data = planned.instance and planned.instance.data
    leaves = flatten({"data": data} if data else {})
    return [*lines, *(f"{path}: {_shown(leaves[path])}" for path in leaves)]


def _shown(value: Any) -> str:
    return str(value) if is_dataclass(value) else json.dumps(value, ensure_ascii=False, default=str)
