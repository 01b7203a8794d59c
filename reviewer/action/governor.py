"""Works out the settings of one job on a pull request: the policy, the base branch's file and the `when` rules."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from reviewer.action.inputs import Inputs
from reviewer.action.pull_facts import pull_facts
from reviewer.action.runner import Runner
from reviewer.action.state.conversation import PullPage
from reviewer.config.model import Config, named_labels
from reviewer.config.policy import Settings, load_settings, parse_policy
from reviewer.config.when import PullFacts, Terms, terms_for
from reviewer.domain.errors import ReviewerError
from reviewer.domain.governance import Mode
from reviewer.domain.options import Options
from reviewer.domain.result import Result
from reviewer.github.payloads import Comparison, PullRequest

OBSERVING_ENDED = "This review ran under `mode: observe`, which has ended or could not be confirmed. It is enforced."
FORK_IS_ENFORCED = (
    "`mode: observe` has no effect on a fork's pull request where it depends on the base branch: "
    "the author can change the base, and a fork's run cannot take the green status back."
)


class Governor:
    """Until it has read the settings, a job is enforced."""

    def __init__(self, inputs: Inputs, runner: Runner) -> None:
        self._inputs, self._runner = inputs, runner
        self.terms: Terms | None = None
        """Those of this job's review, once they are known."""
        self._labels: set[str] = set()
        """Those that a rule names."""
        self._mode_now: Mode | None = None

    @cached_property
    def policy(self) -> Config | None:
        return parse_policy(self._inputs.policy, "policy")

    def begin_review(
        self, page: PullPage, settings: Settings, options: Options, comparison: Comparison, *, changes_file: bool
    ) -> Terms:
        """Works out and keeps the review's terms. `changes_file` is whether the pull request edits the settings."""
        self._labels = named_labels(settings.rules)
        facts = pull_facts(page, settings.rules, comparison, changes_file=changes_file)
        self.terms = self._terms(page.pull, settings, options, facts)
        return self.terms

    def terms_now(self, page: PullPage) -> Terms:
        """The terms that a review would have, for a job that does not fetch the change."""
        settings, tip = self._settings_at(page.pull.base.ref)
        facts = pull_facts(page, settings.rules, page.client.compare(tip, page.pull.head.sha), changes_file=False)
        return self._terms(page.pull, settings, Options(), facts)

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

    def governed(self, page: PullPage, result: Result) -> Result:
        """The result with this job's mode, policy and rules in its receipt."""
        if self.terms is None:
            # A command decides a stored result again, and observing may have ended since.
            return self.in_present_mode(page, result) if result.observed else result
        governance = self.terms.governance
        return result.governed(governance.but(mode="enforce") if self.is_relabelled(page) else governance)

    def in_present_mode(self, page: PullPage, result: Result) -> Result:
        """A stored result under the mode that applies now. If that cannot be read, it is enforced."""
        if self._mode_now is None:
            self._mode_now = "enforce"
            with suppress(ReviewerError):
                self._mode_now = self.terms_now(page).governance.mode
        was = result.receipt.governance
        ended = [OBSERVING_ENDED] if (was.mode, self._mode_now) == ("observe", "enforce") else []
        return result.governed(was.but(mode=self._mode_now, ignored=(*was.ignored, *ended)))

    def _terms(self, pull: PullRequest, settings: Settings, options: Options, facts: PullFacts) -> Terms:
        terms = terms_for(settings, options, facts)
        governance = terms.governance
        if pull.from_fork and governance.mode == "observe" and not self._observes_on_any_base(pull, settings, facts):
            governance = governance.but(mode="enforce", ignored=(*governance.ignored, FORK_IS_ENFORCED))
        return replace(terms, governance=governance)

    def _observes_on_any_base(self, pull: PullRequest, settings: Settings, facts: PullFacts) -> bool:
        """Of the branches' own files, only the base's and the default branch's are read."""
        default = pull.base.repo.default_branch if pull.base.repo else ""
        files = [settings] if default in ("", pull.base.ref) else [settings, self._settings_at(default)[0]]
        any_base = replace(facts, base=None)
        return all(terms_for(each, Options(), any_base).governance.mode == "observe" for each in files)

    def _settings_at(self, branch: str) -> tuple[Settings, str]:
        """The settings at the branch's tip, and that commit."""
        # Most commands need no git, and are quicker for not importing it.
        from reviewer.change.fetch import branch_tip, fetched_source

        url, token, policy = self._runner.git_url, self._inputs.token, self.policy
        tip = branch_tip(url, token, branch)
        with fetched_source(url, token, base_sha=tip, head_sha=tip, merge_base_sha=tip, commits=()) as source:
            return load_settings(source.base, policy), tip
