"""Generators of the files that are derived from published HELM releases."""
