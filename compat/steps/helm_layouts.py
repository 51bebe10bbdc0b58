"""Moved."""

from compat.steps.layouts import BUILT_IN_LAYOUTS as BUILT_IN_LAYOUTS  # MOVED
