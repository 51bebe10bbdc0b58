"""``helm-compat show``."""

import json
from typing import Any

import click

from compat.cli.output import counted, format_option, print_json, print_line, printable
from compat.model.errors import CompatError
from compat.model.paths import flatten
from compat.runs.folder import RunFolder
from compat.runs.search import open_run
from compat.runs.view import instance_views, spec_view


@click.command()
@click.argument("path", metavar="RUN")
@format_option()
def show(path: str, output_format: str) -> None:
    """Show a run's spec, its adapter and args, and each instance's data by JSON path."""
    run = open_run(path)
    try:
        if output_format == "json":
            print_json(spec_view(run) | {"instances": list(instance_views(run))})
        else:
            _print_spec(run)
            _print_instances(run)
    except CompatError as error:
        click.echo(printable(error), err=True)
        raise click.exceptions.Exit(1) from None


def _print_spec(run: RunFolder) -> None:
    view = spec_view(run)
    spec = view["spec"]
    adapter = spec.pop("adapter_spec")
    adapter.pop("args", None)
    _print_pairs(
        "Run", {"name": spec.pop("name"), "fingerprint": view["fingerprint"]} | flatten(spec)
    )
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
    if not total and "scenario_state.json" not in run.files:
        print_line("No instances: the run has no scenario_state.json.")
    else:
        print_line(f"{counted(total, 'instance')}, {with_data:,} with data or extra_data.")


def _print_pairs(title: str, pairs: dict[str, Any]) -> None:
    if pairs:
        print_line(title)
        width = min(max(map(len, pairs)), 40)
        for path, value in pairs.items():
            print_line(f"  {path:<{width}}  {json.dumps(value, ensure_ascii=False)}")
        print_line()
