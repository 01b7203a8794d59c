"""`reviewer stats`: the weekly report."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from reviewer.domain.errors import UsageError
from reviewer.domain.options import DEFAULT_STATUS_NAME

MOST_PULLS = 500


def stats(
    repository: Annotated[str, Option(envvar="GITHUB_REPOSITORY", help="OWNER/NAME.", show_default=False)] = "",
    days: Annotated[int, Option(min=1, max=366, help="The period to report on.")] = 28,
    limit: Annotated[int, Option(min=1, max=MOST_PULLS, help="The most pull requests to read.")] = MOST_PULLS,
    log: Annotated[Path, Option(help="The log of medium findings, to add to.")] = Path("medium-comments-log.json"),
    status_name: Annotated[str, Option(help="The reviews' status_name.")] = DEFAULT_STATUS_NAME,
    dry_run: Annotated[bool, Option("--dry-run", help="Leave the tracking issue as it is.")] = False,
) -> None:
    """Print the weekly report, write the log of medium findings, and update the tracking issue.

    The token is GITHUB_TOKEN or GH_TOKEN.
    """
    from reviewer.action.runner import Runner
    from reviewer.action.state.markers import Markers
    from reviewer.action.stats.weekly import WeeklyReport
    from reviewer.github.api import is_token
    from reviewer.github.client import is_repository_name
    from reviewer.github.clock import Clock

    repository = repository.strip()
    if not is_repository_name(repository):
        raise UsageError("no repository is named as OWNER/NAME; give --repository or set GITHUB_REPOSITORY")
    runner, clock = Runner(os.environ), Clock()
    if not is_token(runner.token):
        raise UsageError(
            "GITHUB_TOKEN is empty or not a token; set it to one that reads pull requests and writes issues"
        )
    client = runner.connect(repository, runner.token, clock)
    weekly = WeeklyReport.gather(client, Markers(status_name.strip()), clock.now(), days=days, limit=limit, log=log)
    # The report comes first, so that a token that cannot write the issue does not lose it.
    print(weekly.report, flush=True)
    if not dry_run:
        weekly.track()
