"""``check``, ``diff`` and ``conform``: whether files, or readers of them, keep every value."""
