"""A group is one finding to the reader, while each member keeps its id and life."""

from reviewer.consensus.checklist import with_members
from reviewer.domain.findings import Dissent
from reviewer.domain.tracking import ClaimState
from reviewer.report.headline import headline
from reviewer.verdict.gate import decide
from tests.verdict.test_waivers import finding, result, waiver

ROLES = ("bug-hunter", "security-scanner", "test-gap")


def one_bug_in_three_wordings():
    return [finding(role, role=role, provider=f"model:{role}", severity="medium").but(group=ROLES[0]) for role in ROLES]


def levels(decided):
    return {each.id: each.consensus_level for each in decided.findings}


def test_one_bug_that_three_roles_word_differently_is_one_consensus_finding():
    decided = decide(result(*one_bug_in_three_wordings(), finding("lone", severity="high", scope="pre-existing")))
    report = decided.team_lead_report
    assert levels(decided) == dict.fromkeys(ROLES, "consensus") | {"lone": "single"}
    assert report.consensus_summary.model_dump() == {"consensus": 1, "multi": 0, "single": 1, "total": 2}
    assert [(each.id, each.agreement) for each in report.top3] == [(ROLES[0], ROLES), ("lone", ("bug-hunter",))]
    assert headline(decided).startswith("Passed: 1 finding (not blocking), medium")
    assert decide(decided) == decided


def test_a_group_stands_together_in_the_result_at_the_place_of_its_gravest_member():
    lead, grave = finding("lead", severity="low"), finding("grave", severity="high")
    decided = decide(result(finding("between", severity="medium"), grave.but(group="lead"), lead.but(group="lead")))
    assert [each.id for each in decided.findings] == ["lead", "grave", "between"]


def test_one_role_in_three_places_is_a_single_voice():
    decided = decide(result(*(finding(id).but(group="a") for id in "abc")))
    assert set(levels(decided).values()) == {"single"}


def test_a_member_that_is_refuted_or_parted_takes_its_voice_along():
    lead, second, third = decide(result(*one_bug_in_three_wordings())).findings
    refuted = with_members(second, [claim.closed(ClaimState.REFUTED) for claim in second.members])
    decided = decide(result(lead, refuted, third.but(group=None)))
    assert {each.id: each.agreement for each in decided.findings} == {role: (role,) for role in ROLES}


def test_every_member_shows_the_groups_dissent_while_the_one_that_it_is_about_stands():
    doubt = Dissent(provider="model:b", reason="The caller checks it.")
    lead, second, third = one_bug_in_three_wordings()
    decided = decide(result(lead, second, third.but(dissent=(doubt,))))
    copy = doubt.but(about="test-gap")
    assert [each.dissent for each in decided.findings] == [(copy,), (copy,), (doubt,)]
    assert decided.team_lead_report.top3[0].dissent == (copy,)
    assert decide(decided) == decided
    dismissed = decide(decided, [waiver("dismiss", findings={"test-gap": "code"})])
    assert [each.dissent for each in dismissed.findings] == [(), (), (doubt,)]


def test_taking_back_a_members_dismissal_restores_the_group():
    whole = decide(result(*one_bug_in_three_wordings()))
    dismissal = waiver("dismiss", findings={"test-gap": "code"})
    less = decide(whole, [dismissal])
    assert levels(less) == {"bug-hunter": "multi", "security-scanner": "multi", "test-gap": "single"}
    assert decide(less, [dismissal]) == less
    assert decide(less) == whole
