"""Repairing a pull request: fetching it, pushing, the next review, and merging."""
