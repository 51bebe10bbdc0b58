"""The ``helm-compat`` command: arguments and printing, no logic."""
