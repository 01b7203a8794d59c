"""Gathers what `when` rules are matched against, leaving out what the pull request's author could have arranged."""

from collections.abc import Sequence

from reviewer.action.commands.issued import may_override
from reviewer.action.state.conversation import PullPage
from reviewer.config.model import When, named_labels
from reviewer.config.when import PullFacts
from reviewer.github.payloads import Comparison, LabelEvent, User


def pull_facts(page: PullPage, rules: Sequence[When], comparison: Comparison, *, changes_file: bool) -> PullFacts:
    """A label counts only if someone who may override put it there."""
    pull, present = page.pull, page.pull.label_names
    # A rule that only observes cannot be stricter, so its label is of no interest once it is gone.
    strict = named_labels(rule for rule in rules if rule.settings != {"mode": "observe"})
    wanted = sorted((present & named_labels(rules)) | strict)
    events = page.client.label_events(pull.number) if wanted else []
    counted, removed, ignored = [], [], []
    for label in wanted:
        newest_first = [event for event in reversed(events) if event.label.casefold() == label]
        last_word = next((event for event in newest_first if _may_override(page, event.actor)), None)
        if last_word and last_word.event == "labeled":
            if label in present and last_word is newest_first[0]:
                counted.append(label)
                continue
            removed.append(label)
        if label in present:
            ignored.append(_not_counted(label, newest_first))
    return PullFacts(
        author=pull.user.login.casefold(),
        base=pull.base.ref,
        labels=counted,
        removed_labels=removed,
        ignored=ignored,
        has_others_commits=not _wrote_every_commit(pull.user, comparison),
        changes_configuration=changes_file,
    )


def _wrote_every_commit(author: User, comparison: Comparison) -> bool:
    """Anyone can commit under any address. GitHub signs an App's commits, so those must also have that signature."""
    commits, login = comparison.commits, author.login.casefold()
    if not comparison.is_whole or (author.is_bot and any(commit.may_be_forged for commit in commits)):
        return False
    accounts = {commit.author.login.casefold() for commit in commits}
    # A person's address is often linked to no account.
    return accounts <= {login} or accounts == {""}


def _may_override(page: PullPage, user: User) -> bool:
    """A bot never may: what it labels follows from the pull request, which the author controls."""
    if user.is_bot or not user.login:
        return False
    return may_override(user.login, page.client.permission(user.login), page.pull)


def _not_counted(label: str, newest_first: Sequence[LabelEvent]) -> str:
    who = next((event.actor.login for event in newest_first if event.event == "labeled"), "") or "an unknown account"
    return (
        f"The label `{label}` does not count, because {who} added it. An admin, or a maintainer other than the "
        "author, can take it off and add it again."
    )
