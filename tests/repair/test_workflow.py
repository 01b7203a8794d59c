"""examples/fix.yml lets only a writer start a run of a pull request's code."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

JOBS = yaml.safe_load((Path(__file__).parents[2] / "examples/fix.yml").read_bytes())["jobs"]
GH = 'gh() { case $2 in */collaborators/someone/permission) echo "$PERMISSION";; */pulls/7) echo "$FROM";; esac; }\n'


@pytest.mark.parametrize(
    ("permission", "home", "output"),
    [
        ("write", "acme/shop", "numbers=[7]\n"),
        ("admin", "acme/shop", "numbers=[7]\n"),
        ("read", "acme/shop", ""),
        ("admin", "someone/shop", ""),
    ],
)
def test_the_command_counts_only_from_a_writer_and_on_this_repositorys_branch(tmp_path, permission, home, output):
    (file := tmp_path / "output").touch()
    env = {"GITHUB_REPOSITORY": "acme/shop", "GITHUB_OUTPUT": str(file), "COMMENTER": "someone", "NUMBER": "7"}
    script = GH + JOBS["choose"]["steps"][0]["run"]
    subprocess.run(["bash", "-ec", script], env=os.environ | env | {"PERMISSION": permission, "FROM": home}, check=True)
    assert file.read_text() == output


def test_the_job_that_runs_code_waits_for_that_check_and_its_checkout_holds_no_credential():
    assert JOBS["fix"]["needs"] == "choose" and "needs.choose.outputs.numbers != ''" in JOBS["fix"]["if"]
    assert JOBS["fix"]["steps"][0]["with"]["persist-credentials"] is False
    assert set(JOBS["choose"]["permissions"].values()) == {"read"}
