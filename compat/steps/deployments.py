"""Moved."""

from compat.steps.builtin import Deployment as Deployment  # MOVED
from compat.steps.builtin import deployment_of as deployment_of  # MOVED
