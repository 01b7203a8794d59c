"""What other review bots have said on a pull request and still stand by."""

from collections.abc import Sequence
from dataclasses import dataclass

from reviewer.action.state.conversation import PullPage
from reviewer.config.model import CONFIG_PATH
from reviewer.domain.findings import Claim
from reviewer.domain.result import Result
from reviewer.github.api import GitHubError
from reviewer.github.threads import threads


@dataclass(frozen=True)
class Heard:
    claims: tuple[Claim, ...] = ()
    notices: tuple[str, ...] = ()


def hear(page: PullPage, logins: Sequence[str], previous: Result | None) -> Heard:
    """No request unless bots are listed."""
    if not logins:
        return Heard()
    # Most repositories list none, and their runs need not compile five readers.
    from reviewer.triage.bots.known import BOTS, named
    from reviewer.triage.comments import Posting, claims_in

    bots = {bot for login in logins if (bot := named(login))}
    known = ", ".join(f"`{bot.logins[-1]}`" for bot in BOTS)
    notices = [f"`bots` in {CONFIG_PATH} lists {each}, which is none of {known}." for each in logins if not named(each)]
    api, pull = page.client.api, f"{page.client.root}/pulls/{page.pull.number}"
    reviews = [each for each in api.pages(f"{pull}/reviews", Posting) if each.bot in bots] if bots else []
    comments = api.pages(f"{pull}/comments", Posting) if bots else []
    said = list(claims_in([*reviews, *comments], bots))
    closed: set[int] = set()
    try:
        if any(posting.path for posting, _ in said):
            listed = threads(page.client, page.pull.number)
            closed = {thread.first_comment for thread in listed if thread.resolved or thread.outdated}
    except GitHubError as error:
        notices.append(f"Other bots' resolved threads could not be told from open ones, so all count: {error}.")
    followed = {(c.url, c.title) for finding in (previous.findings if previous else ()) for c in finding.members}

    def stands(posting: Posting, claim: Claim) -> bool:
        if posting.path:
            return posting.id not in closed
        # A review's body numbers the lines of its own commit. Once on the checklist, it is followed by its code.
        return posting.commit_id in ("", page.pull.head.sha) or (claim.url, claim.title) in followed

    return Heard(tuple(_on_head(claim) for posting, claim in said if stands(posting, claim)), tuple(notices))


def _on_head(claim: Claim) -> Claim:
    """The number of a removed line would point at some other code, so such a claim keeps only its file."""
    return claim.but(line=0, end_line=0, side="head") if claim.side == "base" else claim
