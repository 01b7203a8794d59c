from tests.support.github_scenes import BASE, BUGS, CLEAN, LAST, MEAN, PURGE, id_of, visible


def test_a_pull_request_from_opening_to_the_merge_queue(github, action, models):
    action.inputs["github_token"] = github.token(writes=["statuses", "pull-requests", "contents"])
    pull = github.open_pull(BASE, {path: text for bug in BUGS for path, text in bug.planted.items()})

    def step(event, *, status, code, asked, marks):
        """`asked` are the kinds of model call; `marks` are the bugs whose comments stand closed, and how."""
        before = len(models.calls)
        run = action.run(event)
        kinds = {
            name for call in models.calls[before:] for name in ("findings", "verdict", "checks") if name in call.fields
        }
        assert (pull.status, run.code, kinds) == (status, code, set(asked)), run.log
        assert (len(pull.summaries), len(pull.threads)) == (1, 3)
        assert sum(review["user"]["type"] == "Bot" for review in pull.reviews) == 1
        for bug in BUGS:
            (comment,) = [each for each in pull.threads if each["path"] == bug.path]
            banner = visible(comment).split("\n")[0]
            assert marks.get(bug, bug.title) in banner
            assert (comment["id"] in pull.resolved) == (bug in marks)
        return run

    opened = step(pull.event(), status="failure", code=1, asked=["findings", "verdict"], marks={})
    assert opened.outputs["critical_veto"] == "true"

    again = step(pull.event(), status="failure", code=1, asked=[], marks={})
    assert again.result["findings"] == opened.result["findings"]

    marks = {PURGE: "Fixed"}
    partly = step(pull.push(PURGE.fixed), status="failure", code=1, asked=["findings", "checks"], marks=marks)
    assert partly.outputs["critical_veto"] == "false"

    github.commit("main", {"NEWS.md": "Opened.\n"})
    step(pull.git("rebase", "main"), status="failure", code=1, asked=[], marks=marks)

    marks[LAST] = "Dismissed"
    dismissal = pull.comment(f"/reviewer dismiss {id_of(LAST, opened)} it is unused", by="author")
    step(dismissal, status="failure", code=1, asked=[], marks=marks)

    command = f"/reviewer override {pull.head[:7]} the list is never empty"
    step(pull.comment(command, by="author"), status="failure", code=0, asked=[], marks=marks)
    assert visible(pull.comments[-1]).startswith("Refused")

    overridden = step(pull.comment(command), status="success", code=0, asked=[], marks=marks)
    assert (overridden.gate, overridden.result["receipt"]["override"]["by"]) == ("overridden", "maintainer")

    step(pull.push(CLEAN), status="failure", code=1, asked=["findings", "checks"], marks=marks)

    marks[MEAN] = "Fixed"
    fixed = step(pull.push(MEAN.fixed), status="success", code=0, asked=["findings", "checks"], marks=marks)
    assert fixed.gate == "passed"
    assert {each["id"] for each in fixed.result["findings"]} == {each["id"] for each in opened.result["findings"]}

    queued = pull.enqueue()
    step(queued, status="success", code=0, asked=[], marks=marks)
    assert github.states(queued.payload["merge_group"]["head_sha"]) == ["success"]
    assert len(pull.comments) == 6
