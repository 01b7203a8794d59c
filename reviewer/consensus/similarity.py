"""How alike two remarks are worded: the cosine of their terms, weighted by rarity within the review."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from math import hypot, log

from reviewer.consensus.kinds import kinds
from reviewer.consensus.terms import terms, words

Vector = dict[str, float]

READ_CHARACTERS = 2000
# Rarity is counted as if this many unrelated remarks were present. Without them, whatever two remarks share in a
# review of two would count as commonplace.
UNSEEN_REMARKS = 10
# Once the line is known, names from the code say little (every remark there has them) and the kind of defect says much.
NAME_WEIGHT = 0.5
KIND_WEIGHT = 2.0


def wording(text: str, *, on_a_line: bool) -> Vector:
    """The terms of a text, each weighted by how much the text stresses it."""
    text = unicodedata.normalize("NFKC", text[:READ_CHARACTERS])
    written = words(text)
    counts: Vector = {}
    for found, is_name in map(terms, written):
        weight = NAME_WEIGHT if is_name and on_a_line else 1.0
        for term in found:
            counts[term] = counts.get(term, 0.0) + weight
    stress = {term: count if count <= 1 else 1 + log(count) for term, count in counts.items()}
    if on_a_line:
        stress.update({f"kind {kind}": KIND_WEIGHT for kind in kinds(text, written)})
    # A text with no terms still equals its copies.
    return stress or dict.fromkeys(text.casefold().split(), 1.0)


def rarities(wordings: Sequence[Vector]) -> Vector:
    """Each term's inverse document frequency."""
    total = len(wordings) + UNSEEN_REMARKS
    return {term: log(total / count) for term, count in Counter(chain.from_iterable(wordings)).items()}


def unit_vector(stress: Vector, rarity: Vector) -> Vector:
    weights = [weight * rarity[term] for term, weight in stress.items()]
    length = hypot(*weights)
    return {term: weight / length for term, weight in zip(stress, weights, strict=True)}


def dot(a: Vector, b: Vector) -> float:
    if len(a) > len(b):
        a, b = b, a
    return sum([weight * b[term] for term, weight in a.items() if term in b])


def add(total: Vector, vector: Vector) -> None:
    for term, weight in vector.items():
        total[term] = total.get(term, 0.0) + weight
