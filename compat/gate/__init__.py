"""The gate: does a change to HELM or a fork break stored runs? Start at ``run.py``."""
