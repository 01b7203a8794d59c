"""What the review makes of one rule of a bundled linter."""

from typing import NamedTuple

from reviewer.domain.findings import Category, Severity


class AnalyzerRule(NamedTuple):
    severity: Severity
    category: Category
    topic: str
    consequence: str
    cwe: str = ""
