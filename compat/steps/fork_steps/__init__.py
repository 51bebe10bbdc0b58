"""The steps that a fork declares in a TOML file, to carry stored runs across its own changes."""

from compat.steps.fork_steps.file import read_steps
from compat.steps.fork_steps.steps import ForkSteps

__all__ = ["ForkSteps", "read_steps"]
