"""`reviewer stats`: one repository's weekly report, or the figures of several side by side."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from reviewer.cli.flags import items, progress
from reviewer.domain.errors import ReviewerError, UsageError
from reviewer.domain.options import DEFAULT_STATUS_NAME

MOST_PULLS = 500


def stats(
    repository: Annotated[
        list[str] | None,
        Option(metavar="OWNER/NAME", help="One or more. By default, GITHUB_REPOSITORY.", show_default=False),
    ] = None,
    owner: Annotated[str, Option(help="All repositories of this organisation or user.", show_default=False)] = "",
    days: Annotated[int, Option(min=1, max=366, help="The period to report on.")] = 28,
    limit: Annotated[int, Option(min=1, max=MOST_PULLS, help="The most pull requests to read of each.")] = MOST_PULLS,
    log: Annotated[Path, Option(help="The log of medium findings, to add to.")] = Path("medium-comments-log.json"),
    status_name: Annotated[str, Option(help="The reviews' status_name.")] = DEFAULT_STATUS_NAME,
    dry_run: Annotated[bool, Option("--dry-run", help="Leave the tracking issue as it is.")] = False,
) -> None:
    """Report on recent reviews: their spend, what would have been blocked, and what became of their comments.

    For one repository it also writes the log of medium findings and updates the tracking issue. For several, or an
    owner, it only reads. The token is GITHUB_TOKEN or GH_TOKEN.
    """
    from reviewer.action.runner import Runner
    from reviewer.action.state.markers import Markers
    from reviewer.action.stats.weekly import across, weekly
    from reviewer.github.api import is_token
    from reviewer.github.client import is_repository_name
    from reviewer.github.clock import Clock

    owner = owner.strip().removeprefix("@")
    names = list(items(repository) or items([] if owner else [os.environ.get("GITHUB_REPOSITORY", "")]))
    if owner and not is_repository_name(f"{owner}/.github"):
        raise UsageError(f"--owner takes the login of an organisation or user, and {owner!r} is none")
    if not (names or owner) or not all(map(is_repository_name, names)):
        raise UsageError("name each repository as OWNER/NAME, with --repository or GITHUB_REPOSITORY, or give --owner")
    runner, clock, markers = Runner(os.environ), Clock(), Markers(status_name.strip())
    if not is_token(runner.token):
        raise UsageError(
            "GITHUB_TOKEN is empty or not a token; set it to one that reads pull requests and writes issues"
        )
    if owner:
        names += runner.connect(f"{owner}/.github", runner.token, clock).sibling_repositories()
    clients = [runner.connect(name, runner.token, clock) for name in {name.lower(): name for name in names}.values()]
    if not clients:
        raise UsageError(f"the token sees no repository of {owner} that is not archived; check its access")
    if owner or len(clients) > 1:
        report, failed = across(clients, markers, clock.now(), progress, days=days, limit=limit)
        print(report, flush=True)
        if failed:
            raise ReviewerError(f"{failed} of {len(clients)} repositories could not be read; the report says why")
        return
    report, update_issue = weekly(clients[0], markers, clock.now(), days=days, limit=limit, log=log)
    # The report comes first, so that a token that cannot write the issue does not lose it.
    print(report, flush=True)
    if not dry_run:
        update_issue()
