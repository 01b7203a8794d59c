"""Quorum Review: pull request review by a risk-tiered panel of models."""

__version__ = "1.0.0"
