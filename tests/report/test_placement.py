import pytest

from reviewer.domain.result import Policy
from reviewer.report.placement import inline_findings
from tests.report.samples import blocker, finding, member, result


@pytest.mark.parametrize(
    "deserving",
    [
        blocker(confidence=0.1),
        blocker(status="regressed"),
        blocker(members=(member("tool"),)),
        finding(confidence=0.8),
        finding(consensus_level="multi"),
        finding(consensus_level="multi", members=(member("tool"), member("model"))),
    ],
)
def test_blockers_and_trusted_findings_get_a_line_comment(deserving):
    assert inline_findings(result(deserving)) == (deserving,)


@pytest.mark.parametrize(
    "quiet",
    [
        finding(),
        finding(confidence=0.79),
        finding(confidence=1, severity="low"),
        finding(confidence=1, scope="pre-existing"),
        finding(consensus_level="multi", members=(member("tool"), member("tool", role="eslint"))),
        blocker(placed=False),
        blocker(status="dismissed"),
        blocker(members=(member("model"), member("bot"))),
    ],
)
def test_the_rest_stay_in_the_summary(quiet):
    assert inline_findings(result(quiet)) == ()


def test_the_cap_drops_the_least_important_and_never_a_blocker():
    findings = (
        finding("alone", confidence=0.9),
        finding("agreed", consensus_level="multi", agreement=("a", "b")),
        blocker("high"),
        blocker("worst", severity="critical"),
    )
    chosen = inline_findings(result(*findings, policy=Policy(max_inline_comments=1)))
    assert [each.id for each in chosen] == ["worst", "high", "agreed"]
