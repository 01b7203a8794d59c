"""Takes credentials out of any text that leaves the process."""

import re
from collections.abc import Iterable, Iterator
from hashlib import sha256

from reviewer.privacy.key_formats import find_secrets

MARK = "[masked:"
_MASK = re.compile(rf"({re.escape(MARK)}[0-9a-f]{{6}}\])")
# Local servers take keys such as `ollama` or `none`; masking those would blank out ordinary words.
_SHORTEST = 8
# A search for each literal is the quicker way until a change holds hundreds of them.
_FEW = 300


class Masker:
    """Replaces the given values and every recognised credential. No mask spans a line break."""

    def __init__(self, literals: Iterable[str] = ()) -> None:
        rows = {row.strip() for literal in literals for row in literal.split("\n")}
        self._literals = frozenset(row for row in rows if len(row) >= _SHORTEST)
        self._lengths_by_ending: dict[str, set[int]] = {}
        for literal in self._literals:
            self._lengths_by_ending.setdefault(literal[-_SHORTEST:], set()).add(len(literal))

    def __call__(self, text: str) -> str:
        masked = self._once(text)
        # A mask ends a word, which can bring out a credential that was glued to the value it replaced.
        return text if masked == text else self._once(masked)

    def _once(self, text: str) -> str:
        spans = [span for sighting in find_secrets(text) for span in sighting.spans]
        spans += self._literal_spans(text)
        pieces: list[str] = []
        done = 0
        for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            if end > done:
                pieces += text[done:start], _mask(text[max(start, done) : end])
                done = end
        return "".join([*pieces, text[done:]])

    def _literal_spans(self, text: str) -> Iterator[tuple[int, int]]:
        # Blanking the masks keeps a literal from matching inside one.
        text = _MASK.sub(lambda mask: "\n" * len(mask[0]), text)
        return self._by_position(text) if len(self._literals) > _FEW else self._by_literal(text)

    def _by_position(self, text: str) -> Iterator[tuple[int, int]]:
        for end in range(_SHORTEST, len(text) + 1):
            for length in self._lengths_by_ending.get(text[end - _SHORTEST : end], ()):
                if length <= end and text[end - length : end] in self._literals:
                    yield end - length, end

    def _by_literal(self, text: str) -> Iterator[tuple[int, int]]:
        for literal in self._literals:
            start = text.find(literal)
            while start >= 0:
                yield start, start + len(literal)
                start = text.find(literal, start + len(literal))


def _mask(value: str) -> str:
    """What replaces a secret. The digest lets a reader see that two values differ, or that one has changed."""
    return f"{MARK}{sha256(value.encode(errors='replace')).hexdigest()[:6]}]"


def masks_in(text: str) -> list[str]:
    return _MASK.findall(text)
