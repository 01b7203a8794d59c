"""Summarises a lockfile's change as the packages that came, went or moved."""
