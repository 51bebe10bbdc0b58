"""Moved."""

from compat.steps.step_paths import field_at as field_at  # MOVED
from compat.steps.step_paths import helms_values as helms_values  # MOVED
from compat.steps.step_paths import parse_keys as parse_keys  # MOVED
from compat.steps.step_paths import path_text as path_text  # MOVED
from compat.steps.step_paths import places as places  # MOVED
from compat.steps.step_paths import shape_at as shape_at  # MOVED
from compat.steps.step_paths import without_indexes as without_indexes  # MOVED
from compat.steps.step_paths import parse_step_path as parse_path  # MOVED
