import tempfile

import pytest

from tests.repair.scenes import PROJECT, Repairs


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Where a repair makes its temporary files. However a test's run ends, none may be left."""
    directory = tmp_path / "scratch"
    directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(directory))
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    yield directory
    assert list(directory.glob("reviewer-*")) == []


@pytest.fixture
def bare(repo, models):
    return Repairs(repo, models)


@pytest.fixture
def repairs(bare):
    bare.repo.commit(PROJECT)
    return bare
