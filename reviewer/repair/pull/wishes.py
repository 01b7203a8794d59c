"""The flags of `reviewer fix` that are about a pull request."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Wishes:
    repository: str
    number: int
    push: bool
    merge_method: str | None
    """None unless it is to be merged."""
    automatic: bool
    max_rounds: int
    wait_minutes: float
    models: str
    providers: str
