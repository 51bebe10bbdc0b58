"""Moved."""

from compat.steps.engine import Add as Add  # MOVED
from compat.steps.engine import Edit as Edit  # MOVED
from compat.steps.engine import Move as Move  # MOVED
from compat.steps.engine import Note as Note  # MOVED
from compat.steps.engine import Remove as Remove  # MOVED
from compat.steps.engine import Replace as Replace  # MOVED
from compat.steps.engine import Step as Step  # MOVED
from compat.steps.engine import apply as apply  # MOVED
from compat.steps.engine import edited as edited  # MOVED
