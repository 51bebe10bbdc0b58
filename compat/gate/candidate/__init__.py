"""The code under test, run in a process of its own, and the snapshot taken from it."""
