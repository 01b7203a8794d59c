"""What a dismissal covers: the code and the uses that the person saw.

A dismissal names a finding's fingerprint. Whatever should end one adds to a claim's `revisions`, which changes that.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache

from reviewer.context.regions import Region
from reviewer.domain.blocking import is_grave
from reviewer.domain.digests import digest
from reviewer.domain.findings import Claim
from reviewer.domain.result import Policy
from reviewer.domain.tracking import Exposure
from reviewer.tracking.head import HeadCode

MOST_LINES_ABOVE = 30
_ASSIGNMENT = re.compile(r"[^(]*[^(=!<>]=(?![=>])")
_METHOD_CALL = re.compile(r"(\w+)\.\w+\(")


def revised(claim: Claim) -> Claim:
    return claim.tracked(revisions=claim.tracking.revisions + 1)


def has_strayed(stored: Claim, claim: Claim) -> bool:
    """Whether its quote now stands between other lines, such as in another branch, and not where people saw it."""
    then, now = stored.tracking.where, claim.tracking.where
    same_definition = then and now and now.body and now.body == then.body
    pairs = list(zip(stored.neighbours[:2], claim.neighbours, strict=False))
    return bool(pairs) and not same_definition and all(old != new for old, new in pairs)


class Exposures:
    """Compares what leads to each claim's line with what did when people last saw it."""

    def __init__(
        self, head: HeadCode, policy: Policy, claims: Sequence[Claim], is_unread: Callable[[str, int], bool]
    ) -> None:
        """`is_unread` tells whether a line of a file has been added since the earlier run."""
        self._head, self._policy, self._is_unread = head, policy, is_unread
        self._uses_of = cache(self._find_uses)
        head.regions.search_for(self._region(claim) for claim in claims if self._could_block(claim))

    def updated(self, claim: Claim, *, is_new: bool) -> Claim:
        """With what leads to it on record. It counts as revised if that is no longer what people saw."""
        if not (self._could_block(claim) or (claim.is_open and claim.placed and claim.is_contestable)):
            return claim
        region, cause = self._region(claim), self._head.cause_of(claim)
        lines = [*self._lines_up_to(region, claim.line - 1, region), *([cause.code] if cause else [])]
        marks = {line: digest(line)[:4] for line in lines}
        uses = self._uses_of(region) if self._could_block(claim) else {}
        then = claim.tracking.exposure
        now = Exposure(lines=tuple(marks[line] for line in lines[-MOST_LINES_ABOVE:]), uses=tuple(sorted(uses)))
        if then:
            new_lines = (line for line in lines[-MOST_LINES_ABOVE:] if marks[line] not in then.lines)
            has_new_input = any(_can_feed(line, claim.evidence) for line in new_lines)
            has_changed = has_new_input or not (set(then.lines) <= set(marks.values()) and set(uses) <= set(then.uses))
        else:
            has_changed = not is_new and any(self._is_unread(*place) for place in uses.values())
        claim = revised(claim) if has_changed else claim
        return claim if now == then else claim.tracked(exposure=now)

    def _could_block(self, claim: Claim) -> bool:
        return claim.is_open and claim.placed and is_grave(claim, self._policy)

    def _region(self, claim: Claim) -> Region:
        place = self._head.place_of(claim) if claim.side == "base" else None
        return self._head.region_of(place) if place else self._head.region_at(claim.path, claim.line, claim.end_line)

    def _find_uses(self, used: Region) -> dict[str, tuple[str, int]]:
        """The path and line of each use, by a digest of the lines that lead up to it.

        The change's own uses of a caller count too, since that caller may have been dead code.
        """
        head, found = self._head, {}
        direct = head.uses(used, head.regions.mentioning(used))
        indirect = (use for caller in dict.fromkeys(user for user, _ in direct) for use in head.uses(caller))
        for user, line in (*direct, *(use for use in indirect if head.has_changes(use[0].path, use[0].name))):
            lines = self._lines_up_to(user, line, used) or [
                _without_name(head.regions.live(user.path).get(line, ""), used)
            ]
            found[digest(*lines)[:6]] = user.path, line
        return found

    def _lines_up_to(self, region: Region, last: int, renamable: Region) -> list[str]:
        """A definition's live lines as far as `last`. The name of `renamable` is left out, so it may change."""
        live = self._head.regions.live(region.path)
        return [_without_name(live[n], renamable) for n in region.lines if n <= last and region.definition]


def _can_feed(line: str, quote: str) -> bool:
    """Whether a line above the quote assigns to anything, or calls a method of something that the quote uses."""
    call = _METHOD_CALL.match(line)
    return bool(_ASSIGNMENT.match(line) or (call and call[1] in re.findall(r"\w+", quote)))


def _without_name(line: str, region: Region) -> str:
    name = region.definition.name if region.definition else None
    return "".join(part for part in re.split(r"(\w+)", line.strip()) if part != name)
