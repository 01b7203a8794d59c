"""examples/fix.yml runs a pull request's code only for a command that the Action has accepted, or as configured."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

JOBS = yaml.safe_load((Path(__file__).parents[2] / "examples/fix.yml").read_bytes())["jobs"]


def printed_by(step, **env):
    script = 'reviewer() { echo "$@"; }; gh() { echo "$LISTED"; }\n' + step["run"]
    env = os.environ | {"NUMBER": "7", "GITHUB_OUTPUT": "/dev/stdout"} | env
    return subprocess.run(["bash", "-ec", script], env=env, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("event", "reviewed", "listed", "output"),
    [
        ("workflow_run", "7", "", "numbers=[7]\n"),
        ("schedule", "", "[7,8]", "numbers=[7,8]\n"),
        ("schedule", "", "[]", ""),
    ],
)
def test_an_automatic_run_chooses_the_reviewed_or_the_recent_pull_requests(event, reviewed, listed, output):
    [step] = JOBS["automatic"]["steps"]
    assert printed_by(step, GITHUB_EVENT_NAME=event, REVIEWED=reviewed, LISTED=listed) == output


def test_only_a_command_fetches_the_image():
    assert [name for name, job in JOBS.items() if "'uses': 'OWNER/" in str(job)] == ["command"]
    assert JOBS["command"]["if"].startswith("(startsWith(github.event.comment.body, '/reviewer fix')")


def test_a_later_command_cancels_no_repair_that_waits():
    assert JOBS["fix"]["concurrency"] == {"group": "fix-${{ matrix.number }}", "queue": "max"}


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
    assert JOBS["command"]["outputs"]["numbers"].startswith("${{ steps.asked.outputs.command == 'fix' && ")
    assert JOBS["fix"]["if"].endswith("&& (needs.command.outputs.numbers || needs.automatic.outputs.numbers)")
    assert JOBS["fix"]["steps"][0]["with"]["persist-credentials"] is False
    assert JOBS["command"]["permissions"] == {"contents": "read", "pull-requests": "write"}
    assert "secrets." not in str(JOBS["command"])
