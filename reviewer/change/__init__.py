"""The change under review, read from git objects."""
