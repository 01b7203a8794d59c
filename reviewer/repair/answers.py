"""What the repair's roles are asked to return. In each choice the first value is the one that changes nothing."""

from typing import Literal

from pydantic import Field

from reviewer.llm.answers import Answer, Prose, Short, Title

Kind = Literal["normal", "failure", "boundary", "regression"]


class Criterion(Answer):
    kind: Kind
    given: Title
    expect: Title

    def __str__(self) -> str:
        return f"{self.kind}: given {self.given}, expect {self.expect}"


class Criteria(Answer):
    reason: Prose = ""
    proof: Literal["test", "none"]
    cases: list[Criterion] = Field(max_length=30)


class Edit(Answer):
    path: Short
    search: str = ""
    replace: str


class Edits(Answer):
    read: list[Short] = Field(default=[], max_length=20)
    summary: Prose = ""
    edits: list[Edit] = Field(max_length=50)


class TestEdits(Edits):
    expected_failure: Short = ""


class RefactorDecision(Answer):
    id: Short
    reason: Title
    decision: Literal["DEFERRED", "REJECTED", "ACCEPTED"]
    changes_behaviour: bool = False


class Decisions(Answer):
    decisions: list[RefactorDecision]


class Audit(Answer):
    reason: Prose = ""
    missing: list[Criterion] = Field(max_length=30)
