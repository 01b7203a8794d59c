"""What a pull request's last result no longer shows, and the statistics still count."""

from datetime import datetime
from typing import Self

from reviewer.domain.result import Result
from reviewer.domain.values import Value


class History(Value):
    """Each thing with the time at which it first happened, so that publishing twice counts it once."""

    reviewed: dict[str, datetime] = {}
    """By commit."""
    degraded: dict[str, datetime] = {}
    """Commits with a run that fell short, even if a later one mended it."""
    overrides: dict[str, datetime] = {}
    """Waivers that lifted something that failed the gate, by kind, commit and person. A push voids them."""

    def including(self, result: Result, now: datetime) -> Self:
        receipt = result.receipt
        commit = receipt.head_sha[:12]
        waiver = receipt.override
        return self.but(
            reviewed={commit: now} | self.reviewed,
            degraded=({commit: now} if receipt.degraded_reasons else {}) | self.degraded,
            overrides=({f"{waiver.kind} {commit} {waiver.by}": now} if waiver else {}) | self.overrides,
        )
