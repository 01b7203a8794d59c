"""The hidden lines by which the Action knows its own comments.

A marker counts only as a comment's first or last line, which the Action always writes itself. Code that is quoted
in between can therefore hold anything.
"""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Literal

OPENING = "<!-- quorum-review "
BODY_LIMIT = 65_000
"""Characters in a comment, a little under GitHub's 65,536."""

Kind = Literal["summary", "state", "overflow", "finding", "review", "refused", "answered", "stats", "repair"]


@dataclass(frozen=True)
class Markers:
    """Those of one status name, so that several reviews can share a pull request."""

    status_name: str

    @cached_property
    def _name(self) -> str:
        return sha256(self.status_name.casefold().encode()).hexdigest()[:12]

    def line(self, kind: Kind, payload: str = "") -> str:
        return f"{OPENING}{self._name} {kind} {payload} -->"

    def opens(self, body: str, kind: Kind) -> bool:
        return body.startswith(self.line(kind))

    def closing(self, body: str, kind: Kind) -> str | None:
        """The payload of the last line, if that is a marker of this kind."""
        last, start = last_line(body), f"{OPENING}{self._name} {kind} "
        return last.removeprefix(start).removesuffix(" -->") if last.startswith(start) else None


def last_line(body: str) -> str:
    return body.rstrip().rpartition("\n")[2]


def is_marked(body: str) -> bool:
    """Whether any review wrote it, under any status name, or someone made it look so."""
    return body.startswith(OPENING) or last_line(body).startswith(OPENING)
