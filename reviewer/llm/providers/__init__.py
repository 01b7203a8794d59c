"""One adapter for each wire protocol."""
