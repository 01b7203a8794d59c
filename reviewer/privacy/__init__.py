"""Keeps credentials and `never_send` files out of everything that leaves the process."""
