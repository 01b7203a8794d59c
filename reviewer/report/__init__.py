"""A result as text for people and tools."""
