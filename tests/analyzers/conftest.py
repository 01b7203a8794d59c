import pytest

from reviewer.analyzers.run import analyze
from reviewer.change.local import local_source
from reviewer.config.model import Config
from reviewer.domain.options import Options


@pytest.fixture
def analyzed(repo):
    """Proposes a change; then, and on each later call with no files, analyzes it."""

    def run(head=None, base=None, config=None, **options):
        config = config or Config()
        if head:
            repo.propose(base or {}, head)
        with local_source(repo.path, ["main..feature"]) as source:
            return analyze(source.subject(config), Options(**options))

    return run
