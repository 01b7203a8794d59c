import pytest

from reviewer.domain.result import Policy
from reviewer.report.outline import line_comments
from tests.report.samples import blocker, finding, member, result


def commented(*findings, **settings):
    return [[each.id for each in group.findings] for group in line_comments(result(*findings, **settings))]


@pytest.mark.parametrize(
    "deserving",
    [
        blocker(),
        blocker(placement="drop"),
        blocker(status="regressed"),
        blocker(members=(member("tool"),)),
        finding(placement="comment"),
    ],
)
def test_blockers_and_findings_placed_so_get_a_line_comment(deserving):
    assert commented(deserving) == [[deserving.id]]


@pytest.mark.parametrize(
    "quiet",
    [
        finding(placement="note"),
        finding(placement="drop"),
        finding(placement="comment", scope="pre-existing"),
        blocker(placed=False),
        blocker(status="dismissed"),
        blocker(members=(member("model"), member("bot"))),
    ],
)
def test_the_rest_stay_in_the_summary(quiet):
    assert commented(quiet) == []


def test_the_cap_counts_groups_drops_the_least_important_and_never_a_blocker():
    findings = (
        finding("second", placement="comment", rank=2),
        finding("first", placement="comment", rank=1, group="first"),
        finding("twin", placement="comment", rank=1, group="first"),
        blocker("high"),
        blocker("worst", severity="critical"),
    )
    assert commented(*findings, policy=Policy(max_inline_comments=1)) == [["worst"], ["high"], ["first", "twin"]]
