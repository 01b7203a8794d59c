"""What the command prints for a real review by scripted models."""

from reviewer.domain.result import Result
from reviewer.report.agent import agent_report
from reviewer.report.markdown import summary
from tests.report.rendered import Page
from tests.report.test_terminal import printed
from tests.support.reviews import START, bug, found, ids_in

PROBLEMS = {
    "return price * 19": "Tax rate is a percentage",
    "return rows[1]": "Header row is skipped",
    "return open(name)": "File handle leaks",
    "return today - grace": "Deadline moves backwards",
    "return user.nick.upper()": "Missing nickname crashes",
}
SOURCE = START + "".join(
    f"\n\ndef step{n}(price, rows, name, today, grace, user):\n    {code}\n" for n, code in enumerate(PROBLEMS)
)
BUGS = [
    bug(
        line=6 + 4 * n, end_line=6 + 4 * n, evidence=code, title=title, body=f"{title}.", topic=title, severity="medium"
    )
    for n, (code, title) in enumerate(PROBLEMS.items())
]
CONFIRMED = {"place": "comment", "severity": "medium", "reason": "Seen."}


def test_one_finding_takes_under_twenty_lines_and_the_next_step_names_its_problem(buggy):
    buggy.script(discover=found(bug()))
    text = printed(Result.model_validate(buggy.run()))
    assert text.splitlines()[1].startswith("Next step: Fix “Division by zero on an empty list” at app.py:6")
    assert "Not measured: Tested, Readable, Unified" in text
    assert len(text.splitlines()) < 20


def test_five_confirmed_mediums_from_one_role_are_all_findings_to_act_on(reviews):
    reviews.repo.propose({"app.py": START}, {"app.py": SOURCE})
    reviews.script(
        discover=found(*BUGS), edit=lambda call: {"items": [CONFIRMED | {"ids": [id]} for id in ids_in(call)]}
    )
    result = Result.model_validate(reviews.run())
    in_summary = Page(summary(result)).unfolded.partition("Correctness/Security Findings")[2]
    in_terminal = printed(result).partition("Correctness/Security Findings")[2]
    for text in (in_summary, in_terminal, agent_report(result, "again")):
        assert all(title in text for title in PROBLEMS.values())
    assert printed(result).startswith("Passed: 5 findings (not blocking), worst medium")


def test_what_the_editor_groups_from_three_roles_is_one_consensus_finding(reviews):
    roles = ["bug-hunter", "security-scanner", "refactor-reviewer"]
    reviews.repo.propose({"app.py": START}, {"app.py": SOURCE})
    reviews.script(
        discover=lambda call: found(BUGS[roles.index(call.role)]),
        edit=lambda call: {"items": [CONFIRMED | {"ids": ids_in(call)}]},
    )
    first = reviews.run("--roles", ",".join(roles))
    assert [finding["consensusLevel"] for finding in first["findings"]] == ["consensus"] * 3
    assert first["teamLeadReport"]["consensusSummary"] == {"consensus": 1, "multi": 0, "single": 0, "total": 1}
    assert reviews.run("--roles", ",".join(roles), previous=first)["findings"] == first["findings"]
