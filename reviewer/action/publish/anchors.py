"""Where GitHub will accept a line comment, going by its own patches."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from reviewer.domain.findings import Finding
from reviewer.github.payloads import ChangedFile

HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


@dataclass(frozen=True)
class Anchor:
    path: str
    side: Literal["LEFT", "RIGHT"]
    first: int
    last: int

    def fits(self, finding: Finding) -> bool:
        """A suggestion replaces the anchored lines, so they must be exactly the finding's."""
        return (self.side, self.first, self.last) == ("RIGHT", finding.line, finding.end_line)

    def fields(self) -> dict[str, object]:
        start = {"start_line": self.first, "start_side": self.side} if self.first < self.last else {}
        return {"path": self.path, "line": self.last, "side": self.side, **start}


class Patches:
    def __init__(self, files: Iterable[ChangedFile]) -> None:
        self._files = {file.filename: file for file in files}
        self._renamed = {file.previous_filename: file for file in self._files.values()}

    def anchor(self, finding: Finding) -> Anchor | None:
        """As much of the finding as lies in one hunk: a range that crosses hunks would fail the whole review."""
        removed = finding.side == "base"
        file = self._files.get(finding.path) or (self._renamed.get(finding.path) if removed else None)
        if file is None or not finding.placed:
            return None
        for hunk in HUNK.finditer(file.patch):
            start, count = hunk.group(1, 2) if removed else hunk.group(3, 4)
            first = max(finding.line, int(start))
            last = min(finding.end_line, int(start) + int(count or 1) - 1)
            if first <= last:
                return Anchor(file.filename, "LEFT" if removed else "RIGHT", first, last)
        return None
