"""The summarizer library: runs, joined records and tables."""
