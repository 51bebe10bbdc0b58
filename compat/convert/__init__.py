"""cattrs hooks and dacite hooks, built from one set of rules."""
