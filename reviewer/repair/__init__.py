"""Test-first repair: the only code that writes files or runs a project's commands."""
