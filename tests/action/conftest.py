import pytest

from tests.support.github import FakeGitHub
from tests.support.github_action import Action
from tests.support.github_scenes import BUGS, reviewer


@pytest.fixture
def github(tmp_path):
    with FakeGitHub(tmp_path / "hub") as server:
        yield server


@pytest.fixture
def action(github, models, tmp_path):
    models.respond = reviewer(*BUGS)
    return Action(github, tmp_path, models=models.spec("a"))
