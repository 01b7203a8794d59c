"""What a pull request's last result no longer shows, and the statistics still count."""

from datetime import datetime
from typing import Self

from reviewer.domain.result import Result, Waiver
from reviewer.domain.values import Value


class History(Value):
    """Each thing with the time at which it first happened, so that publishing twice counts it once."""

    reviewed: dict[str, datetime] = {}
    """By commit."""
    degraded: dict[str, datetime] = {}
    """Commits with a run that fell short, even if a later one mended it."""
    overrides: dict[str, datetime] = {}
    """Waivers that lifted something that failed the gate, by kind, person and the commit they were given at."""

    def including(self, result: Result, now: datetime) -> Self:
        receipt = result.receipt
        commit = receipt.head_sha[:12]
        lifted = (w for w in receipt.waivers if w == receipt.override or (w.kind == "dismiss" and w.may_lift_blockers))
        return self.but(
            reviewed={commit: now} | self.reviewed,
            degraded=({commit: now} if receipt.degraded_reasons else {}) | self.degraded,
            overrides={self._key(waiver): now for waiver in lifted} | self.overrides,
        )

    def _key(self, waiver: Waiver) -> str:
        """Each dismissal counts, so its key ends in its comment. A stored key that lacks that ending still holds."""
        key = f"{waiver.kind} {waiver.commit[:12]} {waiver.by}"
        comment = waiver.url.partition("#")[2]
        return key if waiver.kind != "dismiss" or key in self.overrides else f"{key} {comment}"
