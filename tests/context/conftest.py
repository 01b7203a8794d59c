from contextlib import ExitStack

import pytest

from reviewer.change.local import local_source
from reviewer.config.model import Config


@pytest.fixture
def propose(repo):
    """The Subject of a change from the files `base` to the files `head`."""
    with ExitStack() as stack:

        def subject(base, head):
            repo.propose(base, head)
            return stack.enter_context(local_source(repo.path, ["main..feature"])).subject(Config())

        yield subject
