"""What the review makes of one rule of a bundled linter."""

from typing import NamedTuple

from reviewer.findings import Category, Severity


class Rule(NamedTuple):
    severity: Severity
    category: Category
    topic: str
    consequence: str
    cwe: str = ""
