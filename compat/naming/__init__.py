"""The text that stands for a value or a run in a table, a plot or a page."""
