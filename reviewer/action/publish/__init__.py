"""Puts a result on a pull request: the status, the summary and the line comments."""
