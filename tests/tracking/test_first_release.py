"""What the first release stored opens whole, and costs no model call and no comment."""

import json

import pytest

from reviewer.action.state.markers import Markers, decode, encode
from reviewer.action.state.model import PullState
from reviewer.domain.result import Result
from reviewer.report.result_file import read_result, result_json
from reviewer.report.sarif import sarif
from reviewer.triage.stats.log import Log
from tests.support.reviews import STANDS, bug, checks, found, task_of
from tests.tracking import first_release
from tests.tracking.first_release import BASE, FIXTURES, PUSHES, code, division

RESULT = json.loads((FIXTURES / "result.json").read_bytes())


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def standing(result):
    return {f["id"]: (f["status"], f["reason"], f["fingerprint"], f["blocking"]) for f in result["findings"]}


def shown(pull):
    return [(each["id"], each["body"]) for each in (*pull.line_comments, *pull.reviews)]


@pytest.fixture
def pull(github, action, models, monkeypatch):
    """As the first release left it. From now on the model finds nothing, upholds all and sees no fix."""
    for name, date in first_release.DATES.items():
        monkeypatch.setenv(name, date)
    pull = first_release.open_pull(github)
    for files in PUSHES[1:]:
        pull.push(files)
    page = json.loads((FIXTURES / "pull.json").read_bytes())
    pull.comments, pull.line_comments, pull.reviews = page["comments"], page["line_comments"], page["reviews"]
    pull.resolved = set(page["resolved"])
    for kind in ("comment", "line", "other") * 100:
        github.next_id(kind)
    answers = {"discover": lambda call: found(), "challenge": lambda call: STANDS, "verify": checks("open")}
    answers["edit"] = lambda call: {"items": []}
    models.respond = lambda call: answers[task_of(call)](call)
    action.inputs["models"] = first_release.pool(models)
    return pull


def test_every_kind_of_closure_is_read_as_its_state_and_written_back_the_same():
    result = read_result(FIXTURES / "result.json")
    assert holds(json.loads(result_json(result))["findings"], RESULT["findings"])
    assert {claim.tracking.state for finding in result.findings for claim in finding.members} == {
        *("open", "fixed", "reverted", "code_gone", "unreported", "thread_closed"),
        *("refuted", "ungrounded", "unsafe", "nothing_to_reuse"),
    }


def test_the_triage_log_opens_whole():
    stored = (FIXTURES / "log.json").read_bytes()
    log = Log.parse(stored, "log.json", "acme/shop")
    assert log.entries and holds(log.model_dump(mode="json"), json.loads(stored))


def test_a_pull_request_carries_on_with_no_call_and_no_comment_and_its_dismissals_hold(pull, action, models):
    before = shown(pull)
    for _ in range(2):
        run = action.run(pull.event())
        assert [call.turns[-1][1] for call in models.calls] == []
        assert (standing(run.result), shown(pull)) == (standing(RESULT), before)
    assert len(pull.comments) == 1


def test_its_traces_alone_bring_back_the_findings_and_their_dismissals(pull, action):
    pull.comments.clear()
    before = [id for id, _ in shown(pull)]
    now = standing(action.run(pull.event()).result)
    assert len(now) == len(pull.threads) and now.items() <= standing(RESULT).items()
    assert [id for id, _ in shown(pull)] == before


def test_the_next_push_reads_only_itself_and_ends_only_the_closures_that_it_undoes(pull, action, models):
    run = action.run(pull.push({"prepare.py": BASE["prepare.py"]} | code("load", "return values")))
    changed = {
        f["path"]: f["status"]
        for f in run.result["findings"]
        if standing(run.result)[f["id"]] != standing(RESULT)[f["id"]]
    }
    assert changed == {"cleared.py": "regressed", "refuted.py": "open", "withdrawn.py": "open"}


def test_a_saved_result_carries_on_with_no_call(reviews):
    reviews.repo.propose(BASE, PUSHES[0])
    for files in PUSHES[1:]:
        reviews.repo.commit(files)
    result = reviews.run(previous=RESULT)
    # Dismissals stand on the pull request, and a local run has none.
    expected = {id: said for id, said in standing(RESULT).items() if said[0] != "dismissed"}
    assert reviews.models.calls == [] and expected.items() <= standing(result).items()
    reviews.repo.commit(code("guarded", division("guarded")))
    assert [f["status"] for f in reviews.run(previous=RESULT)["findings"] if f["path"] == "guarded.py"] == ["regressed"]


def test_code_scanning_knows_a_finding_by_the_key_that_the_first_release_gave(reviews):
    def keys(result):
        (run,) = json.loads(sarif(Result.model_validate(result)))["runs"]
        return [each["partialFingerprints"]["primaryLocationLineHash"] for each in run["results"]]

    stored = next(f for f in RESULT["findings"] if f["path"] == "open.py" and f["status"] == "open")
    reviews.repo.propose(BASE, code("open", division("open")))
    reviews.script(discover=found(bug(path="open.py", line=2, evidence=division("open"))), verify=checks("open"))
    first = reviews.run(pool="a")
    reviews.repo.commit(code("open", "values = list(values)", division("open")))
    assert keys(first) == keys(reviews.run(pool="a", previous=first)) == [f"{stored['id']}:1"]


@pytest.mark.parametrize(("overridden", "gate"), [("rates.py", "overridden"), ("other.py", "degraded")])
def test_an_override_of_an_unread_file_outlasts_a_change_in_the_advice(github, action, overridden, gate):
    rates = "MARGIN = 42\n"
    base = {".github/reviewer.yml": "never_send: [vault/]", "vault/rates.py": rates}
    pull = github.open_pull(base, {"vault/rates.py": None, "rates.py": rates})
    action.run(pull.event())
    (summary,) = pull.summaries
    stored = Markers("Quorum Review").closing(summary["body"], "state").partition(" ")[2]
    state = decode(stored, PullState)
    then = f"{overridden} was not read: renamed out of `never_send`; check it by hand and override."
    state = state.but(shortfalls=dict.fromkeys([then], *state.shortfalls.values()))
    summary["body"] = summary["body"].replace(stored, encode(state))
    pull.comment(f"/reviewer override {pull.head[:7]} checked")
    assert action.run(pull.event()).gate == gate
