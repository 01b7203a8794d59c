"""What one job may do on a pull request: the policy, the mode, the `when` rules and the spending."""

import secrets
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from reviewer.action.inputs import Inputs
from reviewer.action.labels import named_labels, vouched_labels
from reviewer.action.runner import Runner
from reviewer.action.spending import Charges, charged, charges_of, store_charges
from reviewer.action.state.conversation import Conversation, PullPage
from reviewer.domain.errors import ReviewerError
from reviewer.domain.governance import Mode
from reviewer.domain.options import Options
from reviewer.domain.result import Charge, Result
from reviewer.github.api import GitHubError
from reviewer.github.payloads import Comparison

if TYPE_CHECKING:
    from reviewer.config.model import Config
    from reviewer.config.policy import Settings
    from reviewer.config.when import Terms
    from reviewer.llm.budget import Allowance

OBSERVING_ENDED = "This review ran under `mode: observe`, which has ended or could not be confirmed. It is enforced."
FORK_IS_ENFORCED = (
    "`mode: observe` has no effect on a fork's pull request where it depends on the base branch: "
    "the author can change the base, and a fork's run cannot take the green status back."
)


class Governor:
    """Until it has read the settings, a job is enforced. Heavy imports wait, since most commands need none."""

    def __init__(self, inputs: Inputs, runner: Runner) -> None:
        self._inputs, self._runner = inputs, runner
        self.terms: Terms | None = None
        """Those of this job's review, once they are known."""
        self._labels: set[str] = set()
        """Those that a rule names."""
        self._mode_now: Mode | None = None
        self._allowance: Allowance | None = None
        self._job = secrets.token_hex(4)

    # The settings

    @cached_property
    def policy(self) -> "Config | None":
        if not self._inputs.policy:
            return None
        from reviewer.config.policy import parse_policy

        return parse_policy(self._inputs.policy, "policy")

    def settle(
        self, page: PullPage, settings: "Settings", options: Options, comparison: Comparison, *, changes_file: bool
    ) -> "Terms":
        """Works out the terms. `changes_file` is whether the pull request edits the configuration."""
        self._labels = named_labels(settings.rules)
        self.terms = _terms(page, settings, options, comparison, changes_file=changes_file)
        return self.terms

    def is_relabelled(self, page: PullPage) -> bool:
        """Whether a label that a rule names has come or gone since the page was opened."""
        latest = page.client.latest_pull or page.pull
        return bool((page.pull.label_names ^ latest.label_names) & self._labels)

    def may_name(self, label: str, base_ref: str) -> bool:
        """Whether a rule names the label, or that cannot be told."""
        try:
            return label.casefold() in named_labels(self._settings_at(base_ref)[0].rules)
        except ReviewerError:
            return True

    def stamp(self, page: PullPage, result: Result, stored: Result | None, conversation: Conversation) -> Result:
        """The result with this job's terms, and with all that the pull request has cost."""
        if self.terms and self.is_relabelled(page):
            result = result.governed(self.terms.governance.but(mode="enforce"))
        elif self.terms:
            result = result.governed(self.terms.governance)
        elif result.observed:
            # A command decides a stored result again, and observing may have ended since.
            result = self.in_present_mode(page, result)
        own = self.own_charge(result.usage.seconds)
        return charged(result, {**result.charges, **charges_of(stored, conversation), **own})

    def in_present_mode(self, page: PullPage, result: Result) -> Result:
        """A stored result under the mode that applies now. If that cannot be read, it is enforced."""
        if self._mode_now is None:
            self._mode_now = "enforce"
            with suppress(ReviewerError):
                settings, tip = self._settings_at(page.pull.base.ref)
                comparison = page.client.compare(tip, page.pull.head.sha)
                self._mode_now = _terms(page, settings, Options(), comparison).governance.mode
        was = result.receipt.governance
        ended = [OBSERVING_ENDED] if (was.mode, self._mode_now) == ("observe", "enforce") else []
        return result.governed(was.but(mode=self._mode_now, ignored=(*was.ignored, *ended)))

    def _settings_at(self, branch: str) -> "tuple[Settings, str]":
        """The settings at the branch's tip, and that commit."""
        from reviewer.change.fetch import branch_tip, fetched_source
        from reviewer.config.policy import load_settings

        url, token, policy = self._runner.git_url, self._inputs.token, self.policy
        tip = branch_tip(url, token, branch)
        with fetched_source(url, token, base_sha=tip, head_sha=tip, merge_base_sha=tip, commits=()) as source:
            return load_settings(source.base, policy), tip

    # The spending

    def allowance(self, terms: "Terms", stored: Result | None, conversation: Conversation) -> "Allowance":
        """What the job may spend. Its later reviews share what the first one leaves."""
        from reviewer.llm.budget import Allowance

        if self._allowance is None:
            dollars = terms.dollars_left(sum(charge.dollars for charge in charges_of(stored, conversation).values()))
            self._allowance = Allowance(dollars, terms.config.max_tokens, terms.options.timeout_minutes)
            if dollars < terms.options.max_cost:
                cap = f"${terms.config.max_pull_request_cost:g}"
                self._allowance.out_of_money = (
                    f"The pull request's budget of {cap} was reached: raise max_pull_request_cost, or override."
                )
        return self._allowance

    def own_charge(self, seconds: float = 0) -> Charges:
        """What this job has spent so far. Empty if it has called no model."""
        if not (allowance := self._allowance) or not allowance.usage.calls:
            return {}
        dollars = round(allowance.max_cost - allowance.dollars.left, 8)
        return {self._job: Charge(usage=allowance.usage.but(seconds=seconds), dollars=dollars)}

    def record_spending(self, page: PullPage) -> None:
        """For a job that posts neither a review nor an answer."""
        try:
            if charge := self.own_charge():
                store_charges(page, charge)
        except GitHubError as error:
            self._runner.log(f"this job's cost was not added to the pull request's total: {error}")


def _terms(
    page: PullPage, settings: "Settings", options: Options, comparison: Comparison, *, changes_file: bool = False
) -> "Terms":
    from reviewer.config.when import PullFacts, terms_for

    author, labels = page.pull.user.login.casefold(), vouched_labels(page, settings.rules)
    facts = PullFacts(
        author=author,
        base=page.pull.base.ref,
        labels=labels.standing,
        removed_labels=labels.removed,
        ignored=labels.ignored,
        has_others_commits=bool(comparison.accounts - {author}),
        changes_configuration=changes_file,
    )
    terms = terms_for(settings, options, facts)
    governance = terms.governance
    if (
        governance.mode == "observe"
        and page.pull.from_fork
        and not labels.standing
        and _mode_follows_base(page, settings)
    ):
        return replace(
            terms, governance=governance.but(mode="enforce", ignored=(*governance.ignored, FORK_IS_ENFORCED))
        )
    return terms


def _mode_follows_base(page: PullPage, settings: "Settings") -> bool:
    """Whether a rule sets the mode by the base, or it comes from the file of a branch other than the default."""
    base = page.pull.base
    is_default = base.repo is not None and base.ref == base.repo.default_branch
    return any(rule.base and rule.mode for rule in settings.rules) or not (is_default or settings.policy)
