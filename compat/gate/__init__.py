"""Schema snapshots, and the rules and evidence that compare two of them."""
