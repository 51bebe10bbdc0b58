"""The entry point. It loads one command, and turns every failure into a line and an exit status."""

import io
import os
import sys
from importlib import import_module

import click

from compat.errors import CompatError, why_not_encodable

# The commands by job. The help of each is here, so that --help need not import them.
_JOBS = {
    "Keep and migrate run files": {
        "list": "Name the suites, models and scenarios that a path holds.",
        "check": "Check that files can be read and written back without loss.",
        "migrate": "Bring files up to date, or copy them from a bucket or the web.",
        "diff": "List the stored values in which two files or trees differ.",
    },
    "Get scores, and extend HELM": {
        "show": "Print what is in one run: its spec, main scores and data.",
        "summarize": "Make leaderboards, or slice and rank by one metric.",
        "compare": "Say whether a score moved between two runs, and why.",
        "report": "Write one offline page, from the leaderboard to each instance.",
        "export": "Write records or stats as CSV, JSON Lines or Parquet.",
        "preview": "Show the requests of a run entry, and send nothing.",
        "enable": "Turn on Instance.data and custom adapters in this HELM.",
        "disable": "Turn them off again.",
    },
    "Gate a change to HELM or to a reader": {
        "gate": "Fail on a change of classes that breaks stored files.",
        "schema": "Print a snapshot of those classes, or a JSON Schema.",
        "conform": "Score any reader of run files on the conformance cases.",
    },
}
# The module and function of the commands that are not named after both.
_OTHER_NAMES = {
    "list": ("list", "list_contents"),
    "enable": ("extension", "enable"),
    "disable": ("extension", "disable"),
    "schema": ("gate", "schema"),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for commands in _JOBS.values() for name in commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module, function = _OTHER_NAMES.get(cmd_name, (cmd_name, cmd_name))
        command: click.Command = getattr(import_module(f"compat.cli.{module}"), function)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for job, commands in _JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(f"{name:<9}", text) for name, text in commands.items()])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except BrokenPipeError:
            # The reader, such as `head`, has what it wanted. Python would flush again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(2)
        except (KeyboardInterrupt, click.Abort):
            message = "interrupted"
        except (CompatError, OSError) as error:
            message = str(error)
        except UnicodeEncodeError as error:
            message = why_not_encodable(error)
        except Exception as error:
            if os.environ.get("HELM_COMPAT_DEBUG"):
                raise
            message = f"internal error: {error!r}; HELM_COMPAT_DEBUG=1 shows where"
        from compat.text import printable

        click.echo(f"helm-compat: {printable(message)}", err=True)
        raise click.exceptions.Exit(2)


@click.group("helm-compat", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="helm-compat")
def main() -> None:
    """Read, check, migrate and gate the run files of every HELM version without loss.

    `list` says which runs there are, and `show` what is in one. `diff` finds every stored value
    that differs, while `compare` is about one score.

    Exit status: 0 fine, warnings included; 1 findings or bad files; 2 could not run.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
