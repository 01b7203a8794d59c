"""Quorum Review: pull request review by a risk-tiered panel of models."""

__version__ = "0.1.0"
