"""What a dismissal covers: the code and the uses that the person saw.

A dismissal names a finding's fingerprint. Whatever should end one adds to a claim's `edits`, which changes that.
"""

import re
from collections.abc import Sequence

from reviewer.context.regions import Region
from reviewer.domain.blocking import is_grave
from reviewer.domain.digests import digest
from reviewer.domain.findings import Claim
from reviewer.domain.result import Policy
from reviewer.domain.tracking import Exposure
from reviewer.tracking.head import HeadCode

MOST_LINES_ABOVE = 30


def edited(claim: Claim) -> Claim:
    return claim.tracked(edits=claim.tracking.edits + 1)


def has_strayed(stored: Claim, claim: Claim) -> bool:
    """Whether its quote now stands between other lines, such as in another branch, and not where people saw it."""
    then, now = stored.tracking.where, claim.tracking.where
    same_definition = then and now and now.body and now.body == then.body
    pairs = list(zip(stored.neighbours[:2], claim.neighbours, strict=False))
    return bool(pairs) and not same_definition and all(old != new for old, new in pairs)


class Exposures:
    """Compares what leads to each claim's line with what did when people last saw it."""

    def __init__(self, head: HeadCode, policy: Policy, claims: Sequence[Claim]) -> None:
        self._head, self._policy = head, policy
        self._uses: dict[Region, tuple[str, ...]] = {}
        head.regions.search_for(self._region(claim) for claim in claims if self._could_block(claim))

    def updated(self, claim: Claim) -> Claim:
        """With what leads to it on record. It counts as edited if a line of that is gone, or a use is new."""
        if not (self._could_block(claim) or (claim.is_open and claim.placed and claim.is_contestable)):
            return claim
        region, cause = self._region(claim), self._head.cause_of(claim)
        lines = [*self._lines_up_to(region, claim.line - 1, region), *([cause.code] if cause else [])]
        marks = [digest(line)[:4] for line in lines]
        then, now = claim.tracking.exposure, Exposure(lines=tuple(marks[-MOST_LINES_ABOVE:]))
        if self._could_block(claim):
            now = now.but(uses=self._uses_of(region))
        if then and not (set(then.lines) <= set(marks) and set(now.uses) <= set(then.uses)):
            claim = edited(claim)
        return claim if now == then else claim.tracked(exposure=now)

    def _could_block(self, claim: Claim) -> bool:
        return claim.is_open and claim.placed and is_grave(claim, self._policy)

    def _region(self, claim: Claim) -> Region:
        place = self._head.place_of(claim) if claim.side == "base" else None
        return self._head.region_of(place) if place else self._head.region_at(claim.path, claim.line, claim.end_line)

    def _uses_of(self, used: Region) -> tuple[str, ...]:
        if used not in self._uses:
            live, marks = self._head.regions.live, set()
            for user, line in self._head.regions.uses(used, self._head.change.by_path):
                lines = self._lines_up_to(user, line, used) or [_without_name(live(user.path).get(line, ""), used)]
                marks.add(digest(*lines)[:6])
            self._uses[used] = tuple(sorted(marks))
        return self._uses[used]

    def _lines_up_to(self, region: Region, last: int, renamable: Region) -> list[str]:
        """A definition's live lines as far as `last`. The name of `renamable` is left out, so it may change."""
        live = self._head.regions.live(region.path)
        return [_without_name(live[n], renamable) for n in region.lines if n <= last and region.definition]


def _without_name(line: str, region: Region) -> str:
    name = region.definition.name if region.definition else None
    return "".join(part for part in re.split(r"(\w+)", line.strip()) if part != name)
