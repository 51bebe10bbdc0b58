"""Leaderboards, slices and comparisons."""
