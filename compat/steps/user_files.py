"""Moved."""

from compat.settings import read_versioned as read_versioned  # MOVED
