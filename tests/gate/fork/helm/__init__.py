"""A small HELM of our own, with the layout that the gate looks for."""
