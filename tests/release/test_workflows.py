import shutil
import sys
from pathlib import Path

import pytest

from tests.release.project import ROOT, succeed

pytestmark = pytest.mark.slow

TOOLS = Path(sys.executable).parent
YAML = sorted([*ROOT.glob(".github/workflows/*.yml"), *ROOT.glob("examples/**/*.yml")])
WORKFLOWS = [file for file in YAML if "\njobs:" in file.read_text()]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint on the path")
def test_the_workflows_pass_actionlint():
    succeed("actionlint", *WORKFLOWS)


def test_the_workflows_and_the_action_pass_zizmor():
    succeed(TOOLS / "zizmor", "--offline", "--strict-collection", *WORKFLOWS, "action.yml", ".github/dependabot.yml")


@pytest.mark.parametrize(
    ("schema", "files"),
    [("github-actions", ["action.yml"]), ("github-workflows", WORKFLOWS), ("dependabot", [".github/dependabot.yml"])],
)
def test_githubs_files_fit_their_published_schemas(schema, files):
    succeed(TOOLS / "check-jsonschema", "--builtin-schema", f"vendor.{schema}", *files)
