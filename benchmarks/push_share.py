"""What a further push costs beside a first review, on real merged pull requests. `reviewer estimate` assumes this.

    python -m benchmarks.push_share REPOSITORY...

Each commit of a pull request is one push. The model is on loopback and reports nothing, so nothing is verified.
"""

import asyncio
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from reviewer import pipeline
from reviewer.change.git import Git
from reviewer.change.local import local_source
from reviewer.config.model import Config
from reviewer.domain.options import Options
from reviewer.domain.result import Result
from reviewer.llm.model import Pool
from reviewer.llm.pool import resolve_pool
from tests.support.models import FakeModels

PULLS_EACH = 10
COMMITS = range(2, 6)


def pull_requests(git: Git) -> Iterator[tuple[str, list[str]]]:
    """The base and the commits of each merged pull request that has a few, and no merge among them."""
    for merge in git.text("rev-list", "--first-parent", "--merges", "--grep=^Merge pull request", "HEAD").split():
        span = f"{merge}^1..{merge}^2"
        commits = git.text("rev-list", "--reverse", span).split()
        if len(commits) in COMMITS and not git.text("rev-list", "--merges", span):
            yield f"{commits[0]}^", commits


def review(repository: Path, span: str, pool: Pool, previous: Result | None = None) -> Result:
    with local_source(repository, [span]) as source:
        return asyncio.run(pipeline.review(source.subject(Config()), Config(), Options(), pool, previous=previous))


def main() -> None:
    pushes: list[int] = []
    wholes: list[int] = []
    with FakeModels() as models:
        pool = resolve_pool(f"{models.spec('a')},{models.spec('b')}", "", {})
        for repository in map(Path, sys.argv[1:]):
            for base, commits in islice(pull_requests(Git(repository)), PULLS_EACH):
                result = review(repository, f"{base}..{commits[0]}", pool)
                for commit in commits[1:]:
                    result = review(repository, f"{base}..{commit}", pool, result)
                    pushes.append(result.usage.input_tokens)
                wholes.append(review(repository, f"{base}..{commits[-1]}", pool).usage.input_tokens)
    share = (sum(pushes) / len(pushes)) / (sum(wholes) / len(wholes))
    print(f"{len(pushes)} pushes to {len(wholes)} pull requests: each takes {share:.0%} of a whole review's input")


if __name__ == "__main__":
    main()
