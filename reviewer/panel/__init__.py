"""The conversations with models."""
