"""How alike two texts are: TF-IDF over character 4-grams."""

from collections import Counter
from collections.abc import Sequence
from math import hypot, log

Vector = dict[str, float]


def vectors(texts: Sequence[str]) -> list[Vector]:
    """One unit vector for each text."""
    counts = [Counter(text[at : at + 4].casefold() for at in range(len(text) - 3)) for text in texts]
    spread = Counter(gram for count in counts for gram in count)
    return [
        _unit({gram: n * (1 + log((1 + len(texts)) / (1 + spread[gram]))) for gram, n in count.items()})
        for count in counts
    ]


def cosine(a: Vector, b: Vector) -> float:
    return sum(weight * b.get(gram, 0.0) for gram, weight in a.items())


def _unit(vector: Vector) -> Vector:
    length = hypot(*vector.values())
    return {gram: weight / length for gram, weight in vector.items()}
