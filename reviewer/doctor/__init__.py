"""Checks a set-up before a pull request depends on it."""
