"""A finding's life across runs."""
