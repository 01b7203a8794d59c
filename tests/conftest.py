import gc
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.repos import Repo

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

# The discard port on loopback: a test that forgets its fake reaches nothing.
NOWHERE = "http://127.0.0.1:9"
ENDPOINTS = (
    "ANTHROPIC_BASE_URL",
    "OPENAI_BASE_URL",
    "GOOGLE_GEMINI_BASE_URL",
    "ANTHROPIC_BEDROCK_BASE_URL",
    "ANTHROPIC_VERTEX_BASE_URL",
    "GITHUB_API_URL",
    "GITHUB_GRAPHQL_URL",
    "GITHUB_SERVER_URL",
)
FOREIGN = (
    *("ANTHROPIC_", "OPENAI_", "GEMINI_", "GOOGLE_", "AWS_", "AZURE_", "CLAUDE_", "CLOUDSDK_", "CLOUD_ML_"),
    *("GITHUB_", "GH_", "ACTIONS_", "INPUT_", "REVIEWER_", "GIT_"),
)
MEMORY = Path("/dev/shm")

# Collecting garbage as often as Python does by default is a good part of importing and collecting the tests.
gc.set_threshold(100_000)


def pytest_configure():
    """Scratch repositories are made faster in memory, where there is room and programs may be run."""
    if "TMPDIR" not in os.environ and os.access(MEMORY, os.W_OK):
        disk = os.statvfs(MEMORY)
        if disk.f_bavail * disk.f_frsize > 4e9 and not disk.f_flag & os.ST_NOEXEC:
            os.environ["TMPDIR"] = tempfile.tempdir = str(MEMORY)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def _sealed_environment(tmp_path_factory):
    # Scratch repositories need no upkeep, sample hooks or durability, which are a good part of the suite's time.
    git_config = tmp_path_factory.mktemp("git") / "config"
    git_config.write_text("[maintenance]\nauto = false\n[gc]\nauto = 0\n[core]\nfsync = none\n[init]\ntemplateDir =\n")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(FOREIGN)]:
            patch.delenv(name)
        for name in ENDPOINTS:
            patch.setenv(name, NOWHERE)
        patch.setenv("NO_PROXY", "127.0.0.1,localhost")
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("GIT_CONFIG_GLOBAL", str(git_config))
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        for who in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{who}_NAME", "Test")
            patch.setenv(f"GIT_{who}_EMAIL", "test@example.invalid")
        yield


@pytest.fixture(autouse=True)
def _no_authorities_of_this_machine(request, monkeypatch):
    """Loading them costs each run 30 ms. Slow tests keep them, since some install packages."""
    if not request.node.get_closest_marker("slow"):
        for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"):
            monkeypatch.delenv(name, raising=False)


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")


@pytest.fixture
def models():
    from tests.support.models import FakeModels

    with FakeModels() as server:
        yield server


@pytest.fixture
def github(tmp_path):
    from tests.support.github import FakeGitHub

    with FakeGitHub(tmp_path / "hub") as server:
        yield server


@pytest.fixture
def action(github, models, tmp_path):
    from tests.support.github_action import Action
    from tests.support.github_scenes import BUGS, reviewer

    models.respond = reviewer(*BUGS)
    return Action(github, tmp_path, models=models.spec("a"))


@pytest.fixture
def reviewed(action, models):
    from tests.support.first_reviews import FirstReviews

    return FirstReviews(action, models)


@pytest.fixture
def reviews(request, models):
    from tests.support.reviews import Reviews, ReviewsInMemory

    if request.node.get_closest_marker("in_memory") and not request.node.get_closest_marker("real_git"):
        return ReviewsInMemory(models)
    return Reviews(request.getfixturevalue("repo"), models)


@pytest.fixture
def buggy(reviews):
    """`reviews`, of a branch that adds a division by zero to app.py."""
    from tests.support.reviews import BUGGY, START

    reviews.repo.propose({"app.py": START}, {"app.py": BUGGY})
    return reviews


@pytest.fixture
def fast_forward():
    """Retries of model calls wait in no real time."""
    import asyncio

    from tests.support.clock import FastForward

    asyncio.set_event_loop_policy(clock := FastForward())
    yield clock
    asyncio.set_event_loop_policy(None)
