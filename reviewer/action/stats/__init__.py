"""The weekly report, gathered from recent pull requests."""
