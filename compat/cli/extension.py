"""``helm-compat enable`` and ``helm-compat disable``."""

import click

from compat.cli.output import format_option, print_json, print_line
from compat.helm import activation, patches


@click.command()
@format_option()
def enable(output_format: str) -> None:
    """Give every HELM command of this environment Instance.data and custom adapters."""
    activation.check_helm(patches.PATCHES)
    hook, changed = activation.enable()
    if output_format == "json":
        print_json({"enabled": True, "changed": changed, "files": [str(hook)]})
    else:
        state = "Enabled" if changed else "Already enabled"
        print_line(f"{state} for every HELM command of this environment: {hook}")


@click.command()
@format_option()
def disable(output_format: str) -> None:
    """Return this environment's HELM to its stock behaviour."""
    hooks = [str(hook) for hook in activation.disable()]
    if output_format == "json":
        print_json({"enabled": False, "changed": bool(hooks), "files": hooks})
    elif hooks:
        print_line(f"Disabled: removed {', '.join(hooks)}")
    else:
        print_line("Already disabled.")
