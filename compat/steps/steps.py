"""Moved."""

from compat.steps.builtin import STEPS as STEPS  # MOVED
from compat.steps.builtin import UNRELEASED_STEPS as UNRELEASED_STEPS  # MOVED
