"""What triage takes from GitHub: people's corrections, and how often they have had to make them."""

from collections.abc import Callable, Iterable

from reviewer.action.commands.issued import WRITERS, IssuedCommand
from reviewer.action.commands.parse import Reclassify
from reviewer.action.state.page import PullPage
from reviewer.action.stats.issue import Tracker
from reviewer.config.model import TriageSettings
from reviewer.github.api import GitHubError
from reviewer.github.client import ACTIONS_BOT
from reviewer.triage.classify import Correction
from reviewer.triage.safeguards import Rate


def corrections(orders: Iterable[IssuedCommand], permission_of: Callable[[str], str]) -> dict[str, Correction]:
    """By finding id. `orders` are oldest first, so the latest word holds."""
    return {
        order.command.finding: Correction(order.command.to, order.by)
        for order in orders
        if isinstance(order.command, Reclassify) and permission_of(order.by) in WRITERS
    }


def recent_rate(page: PullPage, rules: TriageSettings, last: Rate | None) -> tuple[Rate | None, tuple[str, ...]]:
    """The rate in the tracking issue, and notices. A failure to read it does not end a fallback."""
    if rules.mode == "collect":
        return None, ()
    is_me = page.blank().is_me
    tracker = Tracker(page.client, page.markers, lambda user: user.login == ACTIONS_BOT or is_me(user))
    try:
        issue = tracker.find()
    except GitHubError as error:
        return last, (f"Triage could not read its correction rate, which needs `issues: read`: {error}.",)
    if tracked := tracker.read(issue):
        return tracked.recent, ()
    return (
        (last, ("The tracking issue's correction rate cannot be read; run `reviewer stats`.",)) if issue else (None, ())
    )
