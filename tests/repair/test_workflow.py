"""examples/fix.yml runs a pull request's code only for a command that the Action has accepted, or as configured."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

JOBS = yaml.safe_load((Path(__file__).parents[2] / "examples/fix.yml").read_bytes())["jobs"]


def printed_by(step, **env):
    script = 'reviewer() { echo "$@"; }\n' + step["run"]
    env = os.environ | {"NUMBER": "7", "GITHUB_OUTPUT": "/dev/stdout"} | env
    return subprocess.run(["bash", "-ec", script], env=env, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("event", "command", "output"),
    [
        ("issue_comment", "fix", "numbers=[7]\n"),
        ("pull_request_review_comment", "fix", "numbers=[7]\n"),
        ("issue_comment", "", ""),
        ("pull_request_review_comment", "", ""),
        ("workflow_run", "", "numbers=[7]\n"),
    ],
)
def test_a_comment_counts_only_if_the_action_accepted_it(event, command, output):
    assert printed_by(JOBS["choose"]["steps"][1], GITHUB_EVENT_NAME=event, COMMAND=command) == output


@pytest.mark.parametrize(
    ("event", "findings", "flags"),
    [
        ("issue_comment", "", "--push"),
        ("pull_request_review_comment", "0000aaaa,0000bbbb", "--push --finding 0000aaaa,0000bbbb"),
        ("workflow_run", "", "--push --automatic"),
        ("schedule", "", "--push --automatic"),
    ],
)
def test_the_named_findings_reach_the_repair_and_a_run_that_nobody_asked_for_says_so(event, findings, flags):
    (step,) = (step for step in JOBS["fix"]["steps"] if "reviewer fix" in step.get("run", ""))
    printed = printed_by(step, GITHUB_EVENT_NAME=event, FINDINGS=findings, SETUP="make")
    assert printed == f"fix --pr 7 --setup-command make {flags}\n"


def test_the_job_that_runs_code_waits_for_that_check_and_its_checkout_holds_no_credential():
    assert JOBS["fix"]["needs"] == "choose" and "needs.choose.outputs.numbers != ''" in JOBS["fix"]["if"]
    assert JOBS["fix"]["steps"][0]["with"]["persist-credentials"] is False
    assert JOBS["choose"]["permissions"] == {"contents": "read", "pull-requests": "write"}
    assert "secrets." not in str(JOBS["choose"])
