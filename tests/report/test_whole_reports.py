"""What the command prints for a real review by scripted models."""

from reviewer.domain.result import Result
from tests.report.test_terminal import printed
from tests.support.reviews import bug, found


def test_one_finding_takes_under_twenty_lines_and_the_next_step_names_its_problem(buggy):
    buggy.script(discover=found(bug()))
    text = printed(Result.model_validate(buggy.run()))
    assert text.splitlines()[1].startswith("Next step: Fix “Division by zero on an empty list” at app.py:6")
    assert "Not measured: Tested, Readable, Unified" in text
    assert len(text.splitlines()) < 20
