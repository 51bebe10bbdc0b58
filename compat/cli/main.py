"""The entry point. It loads one command, and turns every failure into a line and an exit status."""

import io
import os
import sys
from importlib import import_module

import click

from compat.cli.output import printable
from compat.errors import CompatError, why_not_encodable

# Each command's module, imported when it is needed, and its function if that has another name.
_COMMANDS = {
    "check": "check",
    "diff": "diff",
    "list": "list:list_contents",
    "show": "show",
    "migrate": "migrate",
    "summarize": "summarize",
    "compare": "compare",
    "report": "report",
    "export": "export",
    "schema": "schema",
    "gate": "gate",
    "conform": "conform",
    "preview": "preview",
    "enable": "extension",
    "disable": "extension",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, _, function = _COMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(
            import_module(f"compat.cli.{module}"), function or cmd_name
        )
        return command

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
        click.echo(f"helm-compat: {printable(message)}", err=True)
        raise click.exceptions.Exit(2)


@click.group("helm-compat", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="helm-compat")
def main() -> None:
    """Read, check, migrate and gate the run files of every HELM release without loss.

    Exit status: 0 fine, warnings included; 1 findings or bad files; 2 could not run.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
