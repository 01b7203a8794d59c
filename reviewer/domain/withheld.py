"""The files that no model may see: those under `never_send` or an encrypting filter."""

from dataclasses import dataclass
from unicodedata import normalize

from reviewer.domain.paths import matches


@dataclass(frozen=True)
class Withheld:
    lists: tuple[tuple[str, ...], ...] = ()
    """Lists of globs. They are kept apart, so that a `!` in one cannot lift an entry of another."""
    paths: tuple[str, ...] = ()

    def __contains__(self, path: str) -> bool:
        return path in self.paths or any(covers(globs, path) for globs in self.lists)


def covers(globs: tuple[str, ...], path: str) -> bool:
    """Whether the path matches the globs, as they are written or in any case."""
    return bool(globs) and (matches(globs, path) or matches(tuple(map(_folded, globs)), _folded(path)))


def _folded(text: str) -> str:
    return normalize("NFC", text).lower()
