"""The code, rules and design guidance around a change."""

from reviewer.change.context.rules import Rule
from reviewer.change.context.spans import Snippet
from reviewer.change.context.surroundings import Surroundings

__all__ = ["Rule", "Snippet", "Surroundings"]
