"""Moved."""

from compat.steps.engine import ErrorAtPath as ErrorAtPath  # MOVED
from compat.steps.engine import Migrator as Migrator  # MOVED
from compat.steps.engine import NewPlace as NewPlace  # MOVED
from compat.steps.engine import Walk as Walk  # MOVED
from compat.steps.engine import in_helms_order as in_helms_order  # MOVED
