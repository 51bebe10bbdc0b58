"""``helm-compat diff``."""

import click

from compat.cli.output import counted, format_option, print_json, print_line
from compat.cli.progress import shown_progress
from compat.conformance import diff as diffing


@click.command()
@click.argument("a")
@click.argument("b")
@click.option(
    "--limit",
    type=click.IntRange(0),
    default=100,
    show_default=True,
    help="Differences to list for each file. All are counted.",
)
@format_option()
def diff(a: str, b: str, limit: int, output_format: str) -> None:
    """List the differences between two files, runs or trees.

    Both sides are read as the current shape first, so their eras make no difference.
    """
    with shown_progress("Comparing") as progress:
        compared, files = diffing.diff(a, b, limit, progress)
    if output_format == "json":
        summary = {"files": compared, "different": len(files)}
        print_json({"summary": summary, "files": [file.as_json() for file in files]})
    else:
        for file in files:
            state = counted(file.count, "difference") if file.status == "different" else file.status
            print_line(file.error or f"{file.name}: {state}")
            for each in file.differences:
                print_line(f"  {each.kind:<8}{each.path}: {each.summary}")
            if unlisted := file.count - len(file.differences):
                print_line(f"  and {unlisted:,} more; raise --limit to list them")
        print_line(f"{counted(compared, 'file')} compared, {len(files):,} different.")
    raise click.exceptions.Exit(int(bool(files)))
