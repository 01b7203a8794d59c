"""How much of the change the tests ran."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LineCoverage:
    covered: int
    total: int
    """Added lines that a report counts as executable."""
    missed: dict[str, tuple[int, ...]]
    unreported: tuple[str, ...]
    """Changed source files that no report mentions."""
