"""Snapshots of what each HELM release or fork reads, and what follows from them."""
