"""Calling models: the providers, and the one session that the panel and repair share."""
