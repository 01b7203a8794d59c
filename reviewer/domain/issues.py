"""The issues that a pull request closes, and whether it does what they ask."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from reviewer.domain.values import Value

CriterionStatus = Literal["met", "not met", "not checked", "not applicable"]


@dataclass(frozen=True)
class LinkedIssue:
    name: str
    """`#12`, or `owner/name#12` for another repository's."""
    title: str = ""
    body: str = ""
    unread: str = ""
    """Why it was not read, if it was not."""


class Criterion(Value):
    """One thing that an issue asks for, in the issue's words. Only one that is met has a place and its code."""

    text: str
    status: CriterionStatus = "not checked"
    path: str = ""
    line: int = 0
    evidence: str = ""
    removed: bool = False
    """It is met by removing that code."""


class CheckedIssue(Value):
    name: str
    unread: str = ""
    criteria: tuple[Criterion, ...] = ()


def statuses(issues: Iterable[CheckedIssue]) -> list[CriterionStatus]:
    """The status of each criterion that applies to the code."""
    return [each.status for issue in issues for each in issue.criteria if each.status != "not applicable"]


def tally(issues: Iterable[CheckedIssue]) -> str:
    """Such as "1 of 4 criteria met, 1 not checked". Empty if there is no criterion."""
    found = statuses(issues)
    unchecked = f", {found.count('not checked')} not checked" if "not checked" in found else ""
    return f"{found.count('met')} of {len(found)} criteria met{unchecked}" if found else ""
