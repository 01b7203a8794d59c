"""What was measured without a model, as the verdict reads it."""

from collections.abc import Collection
from dataclasses import dataclass

SECURITY_TOOLS = ("bandit", "brakeman", "checkov", "gitleaks", "gosec", "grype", "snyk", "trivy", "zizmor")
"""Those whose every result is about security."""


@dataclass(frozen=True)
class LineCoverage:
    """How much of the change the tests ran."""

    covered: int
    total: int
    """Added lines that a report counts as executable."""
    missed: dict[str, tuple[int, ...]]
    unreported: tuple[str, ...]
    """Changed source files that no report mentions."""


@dataclass(frozen=True)
class Measurements:
    """What the analyzers and the named reports covered."""

    analyzers: Collection[str]
    tools: Collection[str]
    failures: Collection[str]
    coverage: LineCoverage | None
