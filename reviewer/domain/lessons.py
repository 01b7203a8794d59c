"""What a team has taught the reviewer with `/reviewer remember`."""

from datetime import datetime

from reviewer.domain.values import Value

LONGEST_LESSON = 1000


class Lesson(Value):
    id: str
    text: str
    paths: tuple[str, ...] = ()
    """The files that it is about; none means every file."""
    topics: tuple[str, ...] = ()
    by: str
    at: datetime
    url: str = ""
    """The comment that taught it."""

    def covers(self, path: str) -> bool:
        return not self.paths or path in self.paths
