"""Makes a comment fit its size limit by leaving out whole pieces, so that no fence or tag is ever cut open."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence

Pieces = Mapping[str, Sequence[object]]
"""Named lists. The first list is shed first, and each from its end."""


def fit(pieces: Pieces, write: Callable[[Pieces, Mapping[str, int]], str], limit: int) -> str | None:
    """`write` gets what is kept, and how much of each list is not. None when nothing fits `limit` bytes."""

    def without(number: int) -> str:
        kept, left_out = {}, {}
        for name, items in pieces.items():
            shed = min(number, len(items))
            number -= shed
            kept[name] = items[: len(items) - shed]
            if shed:
                left_out[name] = shed
        return write(kept, left_out)

    def fits(text: str) -> bool:
        return len(text.encode()) <= limit

    if fits(whole := without(0)):
        return whole
    total = sum(map(len, pieces.values()))
    text = without(bisect_left(range(total), True, key=lambda number: fits(without(number))))
    return text if fits(text) else None
