import pytest

from tests.faults.injection import Wires
from tests.support.github_action import Action
from tests.support.github_scenes import BUGS, reviewer


@pytest.fixture
def github(tmp_path, models):
    with Wires(tmp_path / "hub") as server:
        server.arm(models, reviewer(*BUGS))
        yield server


@pytest.fixture
def action(github, models, tmp_path):
    return Action(github, tmp_path, models=models.spec("a"))
