"""Groups remarks that describe one problem, by place and meaning."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from reviewer.consensus.similarity import cosine, vectors

THRESHOLD = 0.2
NEAR_LINES = 5


@dataclass(frozen=True, slots=True)
class Remark:
    """What one reviewer said, and where."""

    reviewer: str
    text: str
    path: str | None = None
    line: int | None = None
    end_line: int | None = None
    severity: str | None = None


@dataclass(frozen=True, slots=True)
class Cluster:
    """The remarks about one problem, as indexes into the input. `lead` states it best."""

    members: tuple[int, ...]
    lead: int


def merge(remarks: Sequence[Remark]) -> list[Cluster]:
    """Puts every remark in exactly one cluster. The order of the input does not matter."""
    order = sorted(range(len(remarks)), key=lambda index: repr(remarks[index]))
    vector = dict(zip(order, vectors([remarks[index].text for index in order]), strict=True))
    pairs = [(a, b) for a, b in combinations(order, 2) if _near(remarks[a], remarks[b])]
    similarity = {frozenset((a, b)): cosine(vector[a], vector[b]) for a, b in pairs}

    def average(left: Sequence[int], right: Sequence[int]) -> float:
        return sum(similarity.get(frozenset((a, b)), 0.0) for a in left for b in right) / (len(left) * len(right))

    home = {index: [index] for index in order}
    for a, b in sorted(pairs, key=lambda pair: -similarity[frozenset(pair)]):
        if home[a] is not home[b] and average(home[a], home[b]) >= THRESHOLD:
            joined = home[a] + home[b]
            home.update(dict.fromkeys(joined, joined))
    groups = [home[index] for index in order if home[index][0] == index]
    return [Cluster(tuple(group), max(group, key=lambda index: average([index], group))) for group in groups]


def _near(a: Remark, b: Remark) -> bool:
    if a.path and b.path and a.path != b.path:
        return False
    if a.line is None or b.line is None:
        return True
    return max(a.line, b.line) - min(a.end_line or a.line, b.end_line or b.line) <= NEAR_LINES
