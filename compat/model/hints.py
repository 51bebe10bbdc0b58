from compat.model.shapes import type_hints as type_hints  # MOVED
