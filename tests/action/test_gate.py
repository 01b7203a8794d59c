"""Each row of the gate's table, and each kind of provider."""

import pytest

from tests.support.github import TOKEN
from tests.support.github_scenes import BASE, CLEAN, LAST, MEAN, PURGE, reporting, visible
from tests.support.models import KINDS, Refusal, Status


def test_a_clean_change_passes(github, action):
    pull = github.open_pull(BASE, CLEAN)
    run = action.run(pull.event())
    assert (run.code, github.states(pull.head)) == (0, ["pending", "success"]), run.log
    assert run.outputs == {
        "verdict": "APPROVE",
        "gate_status": "passed",
        "critical_veto": "false",
        "risk_tier": "medium",
        "findings": "0",
        "result_file": "quorum-review-result.json",
    }
    assert run.result["receipt"]["analysis_verdict"] == "pass"
    assert run.result["coverage"]["read"] == ["greet.py"]
    assert github.statuses[-1]["target_url"] == f"{github.url}/acme/shop/actions/runs/77"
    assert pull.reviews == []
    assert pull.summary.strip() == run.job_summary.strip()


def test_a_high_finding_blocks_and_stands_on_its_line(github, action):
    pull = github.open_pull(BASE, MEAN.planted | LAST.planted)
    run = action.spawn(pull.event())
    assert (run.code, run.gate, github.states(pull.head)) == (1, "blocked", ["pending", "failure"]), run.log
    assert (run.outputs["verdict"], run.outputs["critical_veto"]) == ("REQUEST_CHANGES", "false")
    assert len(pull.reviews) == 1
    assert [(each["path"], each["line"]) for each in pull.threads] == [("mean.py", 2), ("last.py", 2)]
    assert MEAN.body in visible(pull.threads[0])
    assert all(each["html_url"] in pull.summary for each in pull.threads)
    assert "::error file=mean.py,line=2," in run.log


def test_a_critical_finding_is_a_veto_that_only_an_override_lifts(github, action):
    pull = github.open_pull(BASE, PURGE.planted)
    run = action.run(pull.event())
    assert (run.code, pull.status, run.outputs["critical_veto"]) == (1, "failure", "true"), run.log

    run = action.run(pull.comment(f"/reviewer override {pull.head[:7]} the table is a cache"))
    assert (run.code, run.gate, pull.status, run.outputs["verdict"]) == (0, "overridden", "success", "APPROVE")
    receipt = run.result["receipt"]
    assert (receipt["analysis_verdict"], receipt["critical_veto"]) == ("fail", True)


def test_a_provider_that_gives_no_answer_degrades_the_review(github, action, models):
    models.respond = lambda call: Refusal()
    pull = github.open_pull(BASE, CLEAN)
    run = action.run(pull.event())
    assert (run.code, run.gate, github.states(pull.head)) == (3, "degraded", ["pending", "error"]), run.log
    assert run.result["receipt"]["analysis_verdict"] == "incomplete"


def test_a_high_risk_change_is_degraded_with_one_provider_and_passes_with_two(github, action, models):
    pull = github.open_pull(BASE, {"api/handlers.py": CLEAN["greet.py"]})
    run = action.run(pull.event())
    assert (run.code, run.outputs["risk_tier"], pull.status) == (3, "high", "error")
    run = action.run(pull.event(), models=f"{models.spec('a')}\n{models.spec('b')}")
    assert (run.code, pull.status) == (0, "success")


def test_a_stand_by_covers_for_a_failed_provider(github, action, models):
    models.respond = lambda call: Status(401) if call.model == "a" else {"findings": []}
    pull = github.open_pull(BASE, CLEAN)
    run = action.run(pull.event(), models=f"{models.spec('a')},{models.spec('b')}")
    assert (pull.status, run.result["receipt"]["failed_providers"]) == ("success", ["compatible:a"])


def test_a_source_file_that_only_looks_binary_degrades_the_review(github, action):
    pull = github.open_pull(BASE, CLEAN | {"hidden.py": b"print(1)\0\n", "logo.png": b"\x89PNG\r\n\x1a\n\0"})
    run = action.run(pull.event())
    assert (run.code, pull.status) == (3, "error")
    assert [each["path"] for each in run.result["coverage"]["unread"]] == ["hidden.py"]


def test_a_finding_in_code_that_the_change_did_not_touch_never_blocks(github, action, models):
    models.respond = reporting(PURGE.report())
    pull = github.open_pull(BASE | PURGE.planted, CLEAN)
    run = action.run(pull.event())
    assert (pull.status, [each["scope"] for each in run.result["findings"]]) == ("success", ["pre-existing"])
    assert pull.threads == []


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_provider_reviews_with_its_key_from_the_inputs(github, action, models, kind, capfd):
    key = f"the-{kind}-secret"
    pull = github.open_pull(BASE, MEAN.planted)
    keys = {} if kind == "compatible" else {f"{kind}_api_key": key}
    run = action.run(pull.event(), models=models.spec("a", kind), **keys)
    assert (run.code, run.result["receipt"]["usable_providers"]) == (1, [f"{kind}:a"]), run.log
    assert all(key in str(call.headers) for call in models.calls) == bool(keys)
    everything = [
        run.log,
        capfd.readouterr(),
        run.job_summary,
        run.result,
        pull.comments,
        [call.text for call in models.calls],
    ]
    assert key not in str(everything)
    assert TOKEN not in str([everything, [call.headers for call in models.calls]])


def test_one_key_alone_is_enough_for_a_high_risk_change(github, action, models):
    action.env = {"ANTHROPIC_BASE_URL": models.url}
    pull = github.open_pull(BASE, {"api/handlers.py": CLEAN["greet.py"]})
    run = action.run(pull.event(), models="", anthropic_api_key="the-only-key")
    assert (pull.status, len(run.result["receipt"]["usable_providers"])) == ("success", 2)


def test_the_analyzers_alone_pass_only_when_chosen(github, action):
    pull = github.open_pull(BASE, CLEAN)
    assert action.run(pull.event(), models="").gate == "degraded"
    assert action.run(pull.event(), models="none").gate == "passed"
    assert "No model read this change" in pull.summary


def test_a_leaked_credential_is_a_veto_with_no_model_and_is_shown_nowhere(github, action):
    credential = "ghp" + "_" + "R7kQ2mXv9LpT4wZc8NbH3sYd6FgJ1aUe5KoW"
    pull = github.open_pull(BASE, {"settings.py": f'TOKEN = "{credential}"\n'})
    run = action.run(pull.event(), models="none")
    assert (pull.status, run.outputs["critical_veto"], len(pull.threads)) == ("failure", "true", 1)
    assert credential not in str([run.log, run.job_summary, run.result, pull.comments, pull.line_comments])


def test_without_fail_step_only_the_status_carries_the_gate(github, action):
    pull = github.open_pull(BASE, MEAN.planted)
    run = action.run(pull.event(), fail_step="false")
    assert (run.code, run.gate, pull.status) == (0, "blocked", "failure")


def test_the_configuration_comes_from_the_base_commit(github, action):
    strict, lax = {".github/reviewer.yml": "block_on: medium\n"}, {".github/reviewer.yml": "ignore: ['*.py']\n"}
    pull = github.open_pull(BASE | strict, LAST.planted | lax)
    assert action.run(pull.event()).gate == "blocked"


def test_only_the_branchs_own_commits_are_reviewed(github, action):
    pull = github.open_pull(BASE, CLEAN, message="feat: greet people")
    github.commit("main", PURGE.planted)
    run = action.run(pull.synchronize())
    assert (run.gate, run.result["coverage"]["read"]) == ("passed", ["greet.py"])
    assert run.result["receipt"]["merge_base_sha"] != run.result["receipt"]["base_sha"]


def test_a_dry_run_shows_the_plan_and_changes_nothing(github, action, models):
    pull = github.open_pull(BASE, MEAN.planted)
    run = action.run(pull.event(), dry_run="true")
    assert (run.code, run.writes, models.calls) == (0, [], [])
    assert run.result["plan"]["providers"] == ["compatible:a"]
    assert run.outputs["verdict"] == "REQUEST_CHANGES"
