import io
import re

import pytest
from hypothesis import given, settings

from reviewer.domain.result import PlanSummary, Usage
from reviewer.report.terminal import print_report
from tests.report.rendered import assert_safe_in_log, hostile
from tests.report.samples import blocker, dismissed, finding, poisoned, result, waiver

STYLE = re.compile(r"\x1b\[[\d;]*m")
RED = re.compile(r"\x1b\[(\d+;)*31m")


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True, scope="module")
def _ordinary_terminal():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE"):
            patch.delenv(name, raising=False)
        patch.setenv("TERM", "xterm")
        patch.setenv("COLUMNS", "60")
        patch.setenv("LINES", "25")
        yield


def printed(reviewed, kind=io.StringIO):
    file = kind()
    print_report(reviewed, file)
    return file.getvalue()


def test_the_report_opens_with_verdict_and_next_step_and_shows_numbered_code():
    text = printed(result(blocker(evidence="a = 1\nb = 2", end_line=13, suggestion="a = 2")))
    assert "app/orders.py:12-13 · blocking · id b1\n      12 │ a = 1\n      13 │ b = 2\n       + │ a = 2\n" in text
    assert text.splitlines()[0] == "Blocked: 1 finding (blocking), high"
    assert text.splitlines()[1] == "Next step: Do the next thing."


def test_only_a_report_that_scrolls_says_the_verdict_again():
    assert printed(result(blocker())).count("Blocked: ") == 1
    assert printed(result(blocker(body="line\n" * 30))).endswith("\nBlocked: 1 finding (blocking), high\n")


def test_colour_is_for_terminals_that_want_it(monkeypatch):
    assert RED.search(printed(result(blocker()), Terminal))
    assert "\x1b" not in printed(result(blocker()))
    monkeypatch.setenv("NO_COLOR", "1")
    assert not RED.search(printed(result(blocker()), Terminal))


def test_a_terminal_wraps_and_a_pipe_does_not():
    wordy = result(finding(body="word " * 40 + "end"))
    assert "word " * 40 + "end" in printed(wordy)
    assert max(map(len, STYLE.sub("", printed(wordy, Terminal)).splitlines())) <= 60


def test_wrapping_brings_no_workflow_command_to_a_line_start():
    assert_safe_in_log(STYLE.sub("", printed(result(finding(body="a " + "::error::x " * 30)), Terminal)))


def test_rich_markup_is_printed_as_written():
    title = "[link=https://evil.test]x[/link] [/bold] :smile:"
    assert title in printed(result(finding(title=title)))


def test_an_override_degraded_reasons_and_the_lack_of_a_model_are_shown():
    text = printed(result(blocker(), override=waiver(blocker()), degraded_reasons=("No key is set.",), quorum=0))
    assert "Overridden by maintainer on 2026-03-04 05:06 UTC, at commit 4f2a9c1: Hotfix for the outage" in text
    assert "Incomplete: No key is set." in text
    assert "No model read this change." in text


def test_a_dry_run_prints_the_plan_and_no_verdict():
    plan = PlanSummary(providers=("compatible:local",), estimate=Usage(calls=3, input_tokens=900, cost_usd="unknown"))
    text = printed(result().but(dry_run=True, plan=plan))
    assert "Estimate: 3 model calls, 900 input tokens, 0 output, cost unknown" in text
    assert "Passed" not in text


@settings(max_examples=30)
@given(hostile)
def test_no_string_of_a_result_reaches_the_terminal_raw(text):
    assert_safe_in_log(printed(poisoned([text])))
    assert_safe_in_log(printed(poisoned([text]).but(dry_run=True)))


def test_the_sections_follow_the_summary_and_a_group_is_one_entry():
    findings = (
        blocker(),
        blocker("b2", group="b1", path="other.py"),
        finding("minor", placement="note"),
        finding("simple", category="complexity"),
        finding("wrong", placement="drop"),
    )
    text = printed(result(*findings).but(change_summary="Adds paging."))
    order = ["Blocked", "Next step", "Adds paging.", "Title of b1", "other.py:12 (id b2)", "Complexity F", "Notes"]
    positions = [text.index(part) for part in [*order, "Decision Receipt", "1 finding dropped"]]
    assert positions == sorted(positions)
    assert text.count("Title of b1") == 1
    assert not [part for part in ("Title of b2", "Title of wrong", "Body of minor") if part in text]


def test_a_review_whose_only_waiver_is_a_dismissal_has_passed():
    text = printed(dismissed())
    assert text.startswith("Passed: 1 finding dismissed by maintainer\n")
    assert "Overridden" not in text
