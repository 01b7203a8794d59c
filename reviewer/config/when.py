"""Applies the `when` rules to one pull request: first the policy's, then the repository's."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from reviewer.config.model import Config, When
from reviewer.config.policy import Settings, is_locked, loosens, shown
from reviewer.domain.findings import RANK
from reviewer.domain.governance import Governance
from reviewer.domain.options import Options

_RUN_SETTINGS = {"risk_tier": "risk", "roles": "roles", "max_cost": "max_pull_request_cost"}
"""What a rule sets in place of a run's input, each with the key whose lock covers it."""


@dataclass(frozen=True)
class PullFacts:
    """What rules are matched against. Logins and labels are in lower case."""

    author: str = ""
    base: str = ""
    labels: Collection[str] = ()
    """Those that someone who may override put there."""
    removed_labels: Collection[str] = ()
    """Such labels that someone who may not override has taken off."""
    ignored: Collection[str] = ()
    """A sentence for each label that is there and does not count."""
    has_others_commits: bool = False
    changes_configuration: bool = False


@dataclass(frozen=True)
class Terms:
    """What one review runs under."""

    config: Config
    options: Options
    governance: Governance

    def within(self, dollars: float, tokens: int, minutes: float) -> "Terms":
        """With no limit above these."""
        config, options = self.config, self.options
        return Terms(
            config.model_copy(update={"max_tokens": min(config.max_tokens, tokens)}),
            replace(
                options, max_cost=min(options.max_cost, dollars), timeout_minutes=min(options.timeout_minutes, minutes)
            ),
            self.governance,
        )

    def dollars_left(self, spent: float) -> float:
        """What this run may spend, after the pull request has cost `spent`."""
        cap = self.config.max_pull_request_cost
        return self.options.max_cost if cap is None else max(0.0, min(self.options.max_cost, cap - spent))


def named_rules(settings: Settings) -> list[tuple[str, When]]:
    return [*_named(settings.policy, "the policy's"), *_named(settings.own, "the repository's")]


def terms_for(settings: Settings, options: Options, pull: PullFacts | None) -> Terms:
    """With no pull request, no rule applies."""
    policy = settings.policy
    governance = Governance(mode=settings.config.mode, policy=policy.name if policy else "", ignored=settings.ignored)
    if pull is None:
        return Terms(settings.config, options, governance)
    ruling = _Ruling(settings.config, options, pull)
    # What the policy alone asks of this pull request. The repository's rules cannot go below it.
    floor = _Ruling(policy or Config(), options, pull)
    for name, rule in _named(policy, "the policy's"):
        if _matches(rule, pull):
            ruling.apply(name, rule)
            floor.apply(name, rule)
    for name, rule in _named(settings.own, "the repository's"):
        if _matches(rule, pull):
            ruling.apply(name, rule, floor.config if policy else None)
    ignored = (*pull.ignored, *settings.ignored, *ruling.ignored)
    governance = governance.but(mode=ruling.config.mode, rules=ruling.applied, ignored=ignored)
    return Terms(ruling.config, ruling.options, governance)


def refused_in_rules(settings: Settings) -> list[str]:
    """A sentence for each setting of the repository's rules that the policy's own settings turn down."""
    ruling = _Ruling(settings.config, Options(), PullFacts())
    for name, rule in _named(settings.own, "the repository's"):
        ruling.apply(name, rule.model_copy(update={"labels": ()}), settings.policy)
    return ruling.ignored


def _named(config: Config | None, whose: str) -> Iterator[tuple[str, When]]:
    for number, rule in enumerate(config.when if config else (), 1):
        conditions = ", ".join(f"{key}: {shown(values)}" for key, values in rule.conditions.items())
        yield f"{whose} rule {rule.name or number} ({conditions})", rule


def _matches(rule: When, pull: PullFacts) -> bool:
    by_author = not rule.authors or any(_is_login(pull.author, name) for name in rule.authors)
    by_label = not rule.labels or _has_label(rule, (*pull.labels, *pull.removed_labels))
    by_base = not rule.base or any(fnmatchcase(pull.base, name.removeprefix("refs/heads/")) for name in rule.base)
    return by_author and by_label and by_base


def _is_login(login: str, written: str) -> bool:
    """Whether it is the login, also as `@name`, or as an App's `name` or `app/name`. `*` stands for anything."""
    pattern = written.casefold().removeprefix("@").removeprefix("app/").replace("[", "[[]")
    return fnmatchcase(login, pattern) or fnmatchcase(login.removesuffix("[bot]"), pattern)


def _has_label(rule: When, labels: Collection[str]) -> bool:
    return any(label.casefold() in labels for label in rule.labels)


class _Ruling:
    """The settings of one pull request, as rule after rule changes them."""

    def __init__(self, config: Config, options: Options, pull: PullFacts) -> None:
        self.config, self.options, self._pull = config, options, pull
        self.applied: list[str] = []
        self.ignored: list[str] = []

    def apply(self, name: str, rule: When, policy: Config | None = None) -> None:
        """`policy` is given for a repository's rule, which can only be stricter than it."""
        doubt = self._doubt(rule)
        effects = []
        for key, value in rule.settings.items():
            what = f"`{key}: {shown(value)}` in {name}"
            if policy and any(is_locked(policy, each) for each in ("when", key, _RUN_SETTINGS.get(key, key))):
                self.ignored.append(f"{what} has no effect: the policy locks it.")
            elif key in _RUN_SETTINGS:
                # No setting may lower the scrutiny of the file that holds the settings.
                only_stricter = policy or doubt or (self._pull.changes_configuration and key != "max_cost")
                effects.append(self._tighten(key, value) if only_stricter else self._set_option(key, value))
            elif doubt and loosens(key, value, getattr(self.config, key)):
                self.ignored.append(f"{what} has no effect: {doubt}.")
            elif policy and key in policy.model_fields_set and loosens(key, value, getattr(policy, key)):
                self.ignored.append(f"{what} has no effect: the policy sets `{shown(getattr(policy, key))}`.")
            else:
                self.config = self.config.model_copy(update={key: value})
                effects.append(f"{key} {shown(value)}")
        if policy and rule.risk_tier == "low":
            self.ignored.append(f"`risk_tier: low` in {name} has no effect: under a policy it can only raise the tier.")
        if effects:
            self.applied.append(f"{name} sets {', '.join(effects)}")

    def _doubt(self, rule: When) -> str:
        """Why the rule may make this review stricter, but not looser."""
        if rule.labels and not _has_label(rule, self._pull.labels):
            return "its label was taken off"
        if rule.authors and self._pull.has_others_commits:
            return "the pull request holds someone else's commits"
        return ""

    def _set_option(self, key: str, value: Any) -> str:
        self.options = replace(self.options, **{key: value})
        return f"{key} {shown(value)}"

    def _tighten(self, key: str, value: Any) -> str:
        options = self.options
        if key == "risk_tier":
            self.options = replace(options, least_tier=max(value, options.least_tier or value, key=RANK.__getitem__))
            return f"risk_tier at least {value}"
        if key == "roles":
            self.options = replace(options, extra_roles=(*options.extra_roles, *value))
            return f"further roles {shown(value)}"
        self.options = replace(options, max_cost=min(options.max_cost, value))
        return f"max_cost at most {shown(value)}"
