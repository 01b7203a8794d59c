"""Where remarks point, and whether they can be about one spot."""

import sys
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

NEAR_LINES = 5


class Extent(NamedTuple):
    """What a group of remarks has in common. Whatever none of them states is left open, and fits anything."""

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
