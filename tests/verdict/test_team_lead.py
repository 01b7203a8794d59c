import pytest

from reviewer.config.model import Config
from reviewer.domain.change import Change, FileChange, Hunk, Line, Skipped
from reviewer.verdict.team_lead import reading_order, team_lead_report
from tests.report.samples import AGREED, finding

pytestmark = pytest.mark.in_memory


def test_the_top_three_hold_no_dropped_finding_and_one_of_each_group():
    findings = [
        finding("wrong", placement="drop", **AGREED),
        finding("lead", group="lead"),
        finding("twin", group="lead", agreement=("test-gap",), severity="high"),
        finding("grave", severity="critical"),
    ]
    report = team_lead_report(findings, ())
    assert [(each.id, each.severity) for each in report.top3] == [("lead", "high"), ("grave", "critical")]
    assert report.consensus_summary.model_dump() == {"consensus": 0, "multi": 1, "single": 1, "total": 2}


def changed(path, lines=1, **fields):
    return FileChange(path, path, "modified", (Hunk(tuple(Line("+", "x", 1, n) for n in range(lines))),), **fields)


def test_the_riskiest_source_is_read_first_and_each_test_after_its_source():
    files = (
        changed("README.md", 50),
        changed("tests/test_login.py", 90),
        changed("tests/test_other.py"),
        changed("shop/cart.py", 3),
        changed("shop/prices.py", 40),
        changed("shop/login.py", 2),
        changed("logo.png", excluded=Skipped("binary")),
    )
    order = reading_order(Change(files), Config())
    assert [step.path for step in order] == [
        *("shop/login.py", "tests/test_login.py", "shop/prices.py", "shop/cart.py", "tests/test_other.py", "README.md")
    ]
    assert order[0].reason == "source, critical risk, +2 −0"
