"""Which of a pull request's labels count for a `when` rule: those that someone who may override put there."""

from collections.abc import Sequence
from typing import NamedTuple

from reviewer.action.commands.issued import may_override
from reviewer.action.state.conversation import PullPage
from reviewer.config.model import When
from reviewer.github.payloads import LabelEvent, User


class VouchedLabels(NamedTuple):
    """Names are in lower case."""

    standing: set[str]
    removed: set[str]
    """Taken off by someone who may not override, so a rule that makes the review stricter still applies."""
    ignored: list[str]
    """A sentence for each label that is there and does not count."""


def named_labels(rules: Sequence[When]) -> set[str]:
    return {label.casefold() for rule in rules for label in rule.labels}


def vouched_labels(page: PullPage, rules: Sequence[When]) -> VouchedLabels:
    present = page.pull.label_names
    # A rule that only observes cannot be stricter, so its label is of no interest once it is gone.
    strict = named_labels([rule for rule in rules if rule.settings != {"mode": "observe"}])
    wanted = sorted((present & named_labels(rules)) | strict)
    events = page.client.label_events(page.pull.number) if wanted else []
    found = VouchedLabels(set(), set(), [])
    for label in wanted:
        history = [event for event in reversed(events) if event.label.casefold() == label]
        decisive = next((event for event in history if _may_override(page, event.actor)), None)
        is_vouched = decisive is not None and decisive.event == "labeled"
        if is_vouched and label in present and decisive is history[0]:
            found.standing.add(label)
            continue
        if is_vouched:
            found.removed.add(label)
        if label in present:
            found.ignored.append(_not_counted(label, history))
    return found


def _may_override(page: PullPage, user: User) -> bool:
    """A bot never may: what it labels follows from the pull request, which the author controls."""
    if user.is_bot or not user.login:
        return False
    return may_override(user.login, page.client.permission(user.login), page.pull)


def _not_counted(label: str, history: Sequence[LabelEvent]) -> str:
    who = next((event.actor.login for event in history if event.event == "labeled"), "") or "an unknown account"
    return (
        f"The label `{label}` does not count, because {who} added it. An admin, or a maintainer other than the "
        "author, can take it off and add it again."
    )
