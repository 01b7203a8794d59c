"""Where remarks point, and which pairs of them are worth comparing, since a large input has too many pairs.

A set of remarks is an integer with one bit for each, so one `&` or `^` works on all of them at once.
"""

import sys
from collections.abc import Iterable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import islice
from typing import NamedTuple

from reviewer.consensus.similarity import Vector

NEAR_LINES = 5
PAIR_BUDGET = 10_000
LEAST_PARTNERS = 2
TELLING_TERMS = 12


class Extent(NamedTuple):
    """The file and lines that a group of remarks has in common. Whatever none of them states fits anything."""

    path: str = ""
    start: int = 0
    """The latest first line."""
    end: int = sys.maxsize
    """The earliest last line; before `start` when the remarks are near each other but do not overlap."""

    @property
    def has_lines(self) -> bool:
        return self.start > 0

    def is_near(self, other: "Extent") -> bool:
        """Whether every remark here is near every remark there, so that no chain of neighbours spans a file."""
        if self.path != other.path and self.path and other.path:
            return False
        return self.start - other.end <= NEAR_LINES and other.start - self.end <= NEAR_LINES

    def overlaps(self, other: "Extent") -> bool:
        return self.start <= other.end and other.start <= self.end

    def shared_with(self, other: "Extent") -> "Extent":
        return Extent(self.path or other.path, max(self.start, other.start), min(self.end, other.end))


def earlier_nearby(places: Sequence[Extent]) -> Iterator[int]:
    """For each of the sorted places, a bit set of the earlier ones that are near it or name no file."""
    pathless = nearby = 0
    path = ""
    ends: list[tuple[int, int]] = []
    for index, place in enumerate(places):
        if place.path != path:
            path, nearby, ends = place.path, pathless, []
        while ends and place.start - ends[0][0] > NEAR_LINES:
            nearby ^= 1 << heappop(ends)[1]
        yield nearby
        nearby |= 1 << index
        heappush(ends, (place.end, index))
        if not path:
            pathless |= 1 << index


def candidate_pairs(places: Sequence[Extent], vectors: Sequence[Vector]) -> Iterator[tuple[int, int]]:
    """Pairs each remark with the earlier ones nearby that share the most of its weightiest terms.

    `places` is sorted.
    """
    partners = max(LEAST_PARTNERS, PAIR_BUDGET // max(1, len(places)))
    holders: dict[str, int] = {}
    for index, (vector, nearby) in enumerate(zip(vectors, earlier_nearby(places), strict=True)):
        digits = []
        if nearby.bit_count() > partners:
            shared = sorted(filter(holders.__contains__, vector), key=vector.__getitem__)
            digits = _tally([holders[term] for term in shared[-TELLING_TERMS:]])
        for partner in islice(_highest_first(nearby, digits), partners):
            yield partner, index
        bit = 1 << index
        for term in vector:
            holders[term] = holders.get(term, 0) | bit


def _tally(sets: Iterable[int]) -> list[int]:
    """How many of the sets hold each remark, in binary: item k is the set of remarks whose count has bit k."""
    digits: list[int] = []
    for carry in sets:
        for position, digit in enumerate(digits):
            digits[position] = digit ^ carry
            carry &= digit
            if not carry:
                break
        else:
            digits.append(carry)
    return digits


def _highest_first(remarks: int, digits: Sequence[int]) -> Iterator[int]:
    """The members of a set by falling count, the latest first among equals."""
    while remarks:
        best = remarks
        for digit in reversed(digits):
            best = best & digit or best
        remarks ^= best
        while best:
            latest = best.bit_length() - 1
            best ^= 1 << latest
            yield latest
