"""The cattrs hooks, the dacite hooks and the fast back end, built from one set of rules."""
