"""Groups the remarks that describe one problem, by place and meaning."""

from collections.abc import Sequence
from dataclasses import dataclass

from reviewer.consensus.candidates import Extent, candidate_pairs
from reviewer.consensus.similarity import Vector, add, dot, rarities, unit_vector, wording
from reviewer.domain.findings import RANK

# The average similarity at which two groups join. Remarks about one stretch of code share its vocabulary whatever
# they say about it, so they need more than remarks whose words are the only sign of where they point.
BAR_WITHOUT_LINES = 0.13
BAR_ON_SAME_LINES = 0.15
BAR_ON_NEAR_LINES = 0.24
# A reviewer's remarks resemble each other in style, and are seldom repeats.
SAME_REVIEWER_DISCOUNT = 0.5


@dataclass(frozen=True, slots=True)
class Remark:
    """What one reviewer said, and where."""

    reviewer: str
    text: str
    path: str | None = None
    line: int | None = None
    end_line: int | None = None
    severity: str | None = None

    @property
    def place(self) -> Extent:
        if not self.line:
            return Extent(self.path or "")
        return Extent(self.path or "", self.line, max(self.line, self.end_line or 0))


@dataclass(frozen=True, slots=True)
class Cluster:
    """The remarks about one problem, as indexes into the input. `lead` states it best."""

    members: tuple[int, ...]
    lead: int


@dataclass(slots=True)
class _Group:
    members: list[int]
    reviewers: dict[str, int]
    place: Extent
    total: Vector
    """The sum of the members' vectors: the dot product of two totals is the sum over every pair of members."""


def merge(remarks: Sequence[Remark]) -> list[Cluster]:
    """Puts every remark in exactly one cluster. Clusters and members come in an order set by content alone."""
    order = sorted(range(len(remarks)), key=lambda index: _content(remarks[index]))
    ordered = [remarks[index] for index in order]
    wordings = [wording(remark.text, on_a_line=bool(remark.line)) for remark in ordered]
    rarity = rarities(wordings)
    vectors = [unit_vector(stress, rarity) for stress in wordings]
    return [
        Cluster(tuple(order[member] for member in members), order[_lead(members, ordered, vectors)])
        for members in _link(ordered, vectors)
    ]


def _content(remark: Remark) -> tuple[Extent, str, str, str]:
    return remark.place, remark.text, remark.reviewer, remark.severity or ""


def _link(remarks: Sequence[Remark], vectors: Sequence[Vector]) -> list[list[int]]:
    """Union-find over the likeliest pairs first. A pair joins its groups only if they are alike on average."""
    home = [
        _Group([index], {remark.reviewer: 1}, remark.place, dict(vector))
        for index, (remark, vector) in enumerate(zip(remarks, vectors, strict=True))
    ]
    pairs = candidate_pairs([group.place for group in home], vectors)
    links = [(affinity, a, b) for a, b in pairs if (affinity := _affinity(home[a], home[b])) >= 1]
    refused: set[tuple[int, int, int, int]] = set()
    for _, a, b in sorted(links, reverse=True):
        small, large = home[a], home[b]
        if small is large:
            continue
        if len(small.members) > len(large.members):
            small, large = large, small
        # Groups only grow, so a first member and a size identify one as it stands.
        attempt = small.members[0], len(small.members), large.members[0], len(large.members)
        if attempt in refused or _affinity(small, large) < 1:
            refused.add(attempt)
            continue
        _absorb(large, small)
        for member in small.members:
            home[member] = large
    return sorted(sorted(group.members) for index, group in enumerate(home) if group.members[0] == index)


def _affinity(a: _Group, b: _Group) -> float:
    """The average similarity between two groups as a multiple of the bar that it must reach."""
    if not a.place.is_near(b.place):
        return 0.0
    pairs = len(a.members) * len(b.members)
    own_pairs = 0
    for reviewer, count in a.reviewers.items():
        own_pairs += count * b.reviewers.get(reviewer, 0)
    if own_pairs and not a.place.overlaps(b.place):
        return 0.0  # A reviewer who points at two places means two things to fix.
    if not (a.place.has_lines and b.place.has_lines):
        bar = BAR_WITHOUT_LINES
    else:
        bar = BAR_ON_SAME_LINES if a.place == b.place else BAR_ON_NEAR_LINES
    return dot(a.total, b.total) / pairs * (1 - SAME_REVIEWER_DISCOUNT * own_pairs / pairs) / bar


def _absorb(group: _Group, other: _Group) -> None:
    group.members += other.members
    group.place = group.place.shared_with(other.place)
    add(group.total, other.total)
    for reviewer, count in other.reviewers.items():
        group.reviewers[reviewer] = group.reviewers.get(reviewer, 0) + count


def _lead(members: Sequence[int], remarks: Sequence[Remark], vectors: Sequence[Vector]) -> int:
    """The member that covers the most of what the other reviewers said; among equals, the most severe."""
    if len(members) == 1:
        return members[0]
    everyone: Vector = {}
    own: dict[str, Vector] = {}
    for member in members:
        add(own.setdefault(remarks[member].reviewer, {}), dict.fromkeys(vectors[member], 1 / len(vectors[member])))
    for shares in own.values():
        add(everyone, shares)

    def merit(member: int) -> tuple[float, int, int]:
        remark = remarks[member]
        mine = own[remark.reviewer]
        covered = sum([everyone[term] - mine[term] for term in vectors[member]])
        return round(covered, 9), RANK.get(remark.severity or "", -1), len(vectors[member])

    return max(members, key=merit)
