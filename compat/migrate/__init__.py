"""Migrating whole trees of files safely: the plan, each file, the journal and the report."""
