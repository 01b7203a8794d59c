"""One line of the doctor's report."""

from typing import Literal, NamedTuple

Level = Literal["ok", "warn", "fail"]


class Diagnosis(NamedTuple):
    level: Level
    subject: str
    text: str
    """For a problem, the cause and then the cure."""
