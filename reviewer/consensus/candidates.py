"""Picks the pairs worth comparing, so that a large input does not cost a comparison for every pair.

A set of remarks is an integer with one bit for each, so one `&` or `^` works on all of them at once.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from reviewer.consensus.extent import Extent, earlier_nearby
from reviewer.consensus.similarity import Vector

PAIR_BUDGET = 10_000
LEAST_PARTNERS = 2
TELLING_TERMS = 12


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
