from hypothesis import given, settings

from reviewer.domain.issues import CheckedIssue, Criterion
from reviewer.report.markdown import summary
from tests.report.rendered import Page, assert_inert, hostile
from tests.report.samples import BLOB, result
from tests.report.test_markdown import SUMMARY_TAGS


def test_the_summary_says_which_criteria_are_met_and_by_which_line():
    met = Criterion(text="Export as CSV", status="met", path="export.py", line=3, evidence="def to_csv(rows):")
    issue = CheckedIssue(name="#12", criteria=(met, Criterion(text="Export as PDF", status="not met")))
    text = summary(result().but(issues=(issue,)), blob_url=BLOB)
    assert "Linked issues: 1 of 2 criteria met" in Page(text).unfolded
    assert f"**met:** Export as CSV<br>[`export.py:3`]({BLOB}/export.py#L3) `def to_csv(rows):`" in text
    assert "**not met:** Export as PDF" in text


def test_the_summary_says_why_an_issue_was_not_read():
    text = summary(result().but(issues=(CheckedIssue(name="#12", unread="it is gone"),)))
    assert "Linked issues: 1 issue not read" in Page(text).unfolded
    assert "`#12` was not read: it is gone" in text


@settings(max_examples=20)
@given(hostile)
def test_an_issues_words_stay_text(text):
    criterion = Criterion(text=text, status="met", path=text, line=1, evidence=text)
    page = summary(result().but(issues=(CheckedIssue(name="#1", unread=text, criteria=(criterion,)),)))
    assert_inert(page, SUMMARY_TAGS)
