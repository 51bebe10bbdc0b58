"""Snapshots of what each HELM version or fork reads, and what follows from them."""
