"""``helm-compat enable`` and ``helm-compat disable``."""

import click
from compat.cli.output import format_option, print_json, printable

from compat.helm import activation, patches, patching


@click.command()
@format_option("text", "json")
def enable(output_format: str) -> None:
    """Give every HELM command of this environment Instance.data and custom adapters."""
    patching.check_helm(patches.PATCHES)
    hook, changed = activation.enable()
    if output_format == "json":
        print_json({"enabled": True, "changed": changed, "files": [str(hook)]})
    else:
        state = "Enabled" if changed else "Already enabled"
        click.echo(f"{state} for every HELM command of this environment: {printable(str(hook))}")


@click.command()
@format_option("text", "json")
def disable(output_format: str) -> None:
    """Return this environment's HELM to its stock behaviour."""
    hooks = [str(hook) for hook in activation.disable()]
    if output_format == "json":
        print_json({"enabled": False, "changed": bool(hooks), "files": hooks})
    elif hooks:
        click.echo(f"Disabled: removed {printable(', '.join(hooks))}")
    else:
        click.echo("Already disabled.")
