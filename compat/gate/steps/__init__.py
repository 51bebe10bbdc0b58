"""A fork's migration steps: proposing them, and proving that they carry each value."""
