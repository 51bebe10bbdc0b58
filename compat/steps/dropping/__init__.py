"""``--drop Class.key``: leaving a field out of run files, with each copy that was made of it."""

from compat.steps.dropping.dropper import Dropper
from compat.steps.dropping.fields import DroppedField, parse_drops

__all__ = ["DroppedField", "Dropper", "parse_drops"]
