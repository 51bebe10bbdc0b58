"""Moved."""

from compat.gate.findings import read_acceptances as read_acceptances  # MOVED
