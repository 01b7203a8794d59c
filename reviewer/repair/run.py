"""One repair run, and one task within it: what every phase works with, and how it asks a model."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from posixpath import normpath

from reviewer import pipeline
from reviewer.change.source import Source
from reviewer.config.model import Config
from reviewer.context.rules import Rulebook
from reviewer.domain.change import Subject
from reviewer.domain.lessons import Lesson
from reviewer.domain.options import Options
from reviewer.domain.result import Result
from reviewer.domain.templating import render
from reviewer.domain.withheld import Withheld
from reviewer.llm.answers import A
from reviewer.llm.model import Pool, Prompt, ProviderError
from reviewer.llm.prompts import fenced, prompt
from reviewer.llm.session import LimitReached
from reviewer.panel.open_change import OpenChange
from reviewer.privacy.conceal import conceal
from reviewer.repair.dependencies import Dependencies
from reviewer.repair.ownership import Ownership
from reviewer.repair.prompts import look_up, shown_code
from reviewer.repair.records import Record, RepairRecords
from reviewer.repair.request import RepairRequest
from reviewer.repair.scope import Scope
from reviewer.repair.shell import CommandRunner
from reviewer.repair.stops import RepairAllowance, Stop
from reviewer.repair.suite import Suite
from reviewer.repair.tasks import Task
from reviewer.repair.worktree import ScratchRepository, Worktree

LOOK_UPS = 2


@dataclass
class RepairModels:
    """The repair's own questions to models, and its reviews by the panel, out of one allowance."""

    pool: Pool
    config: Config
    allowance: RepairAllowance
    secrets: Sequence[str] = field(repr=False)
    progress: Callable[[str], None]
    _answered: list[str] = field(default_factory=list)

    async def ask(self, subject: Subject, question: Callable[[OpenChange], Prompt], answer: type[A]) -> A:
        """The first usable answer to a question about `subject`, after any look-ups."""
        async with pipeline.open_change(
            subject,
            self.config,
            Options(),
            self.pool,
            secrets=self.secrets,
            progress=self.progress,
            allowance=self.allowance,
        ) as opened:
            providers, fetch = opened.session.providers(first=self._answered), partial(look_up, opened.code)
            try:
                provider, said = await opened.session.ask_any(
                    providers, question(opened), answer, look_up=fetch, rounds=LOOK_UPS
                )
            except LimitReached:
                raise self.allowance.spent() from None
            except ProviderError as error:
                raise Stop(f"no model gave a usable answer ({error}); check the provider or name another") from None
        self._answered = [provider.name]
        return said

    def review(self, subject: Subject, options: Options, previous: Result | None = None) -> Result:
        """A review that is complete: an incomplete one stops the run."""
        return require_complete(self.try_review(subject, options, previous))

    def try_review(self, subject: Subject, options: Options, previous: Result | None = None) -> Result:
        """A review that may be incomplete, for any reason but the allowance."""
        self.allowance.seconds()
        review = pipeline.review(
            subject,
            self.config,
            options,
            self.pool,
            previous=previous,
            secrets=self.secrets,
            progress=self.progress,
            allowance=self.allowance,
        )
        result = asyncio.run(review)
        if result.receipt.limit_reached:
            raise self.allowance.spent()
        return result


def require_complete(result: Result) -> Result:
    if reasons := result.receipt.degraded_reasons:
        raise Stop(f"the review is incomplete: {reasons[0]}")
    return result


@dataclass
class RepairRun:
    """One `reviewer fix` or `reviewer tdd`, with its scratch worktree, commands and models."""

    request: RepairRequest
    config: Config
    withheld: Withheld
    """The files that no model may see, as they were known at the start."""
    base: str
    """The commit that the configuration and the project's rules come from."""
    before: str
    """Where the reviewed change begins. For a requirement, which has none, that is `start`."""
    start: str
    """The commit under repair. A push moves it."""
    store: ScratchRepository
    worktree: Worktree
    dependencies: Dependencies
    records: RepairRecords
    runner: CommandRunner
    fixer: CommandRunner | None
    """Runs the outside agent, if there is one."""
    suite: Suite
    models: RepairModels
    progress: Callable[[str], None]
    has_baseline: bool = False
    lessons: tuple[Lesson, ...] = ()
    """The repository's, which only the repair of a pull request can read."""

    @property
    def has_model(self) -> bool:
        return bool(self.models.pool.providers)

    def begin(self, record: Record, heading: str = "") -> None:
        self.progress(self.records.mask(f"{record.label}: {heading}" if heading else record.label))
        self.records.open(record, heading)

    def tell(self, note: str) -> None:
        """Says it in the record and on the terminal."""
        self.records.say(note)
        self.progress(self.records.mask(note))

    def work(self) -> Source:
        """What has been accepted since the last commit."""
        return self.store.source(self.base, self.worktree.commit, self.worktree.tree)

    def reviewed(self) -> Source:
        """The change that the findings are about."""
        return self.store.source(self.base, self.before, self.start)

    def subject(self, source: Source) -> Subject:
        subject = self.store.subject(source, self.config)
        return replace(subject, change=replace(subject.change, withheld=self.withheld), lessons=self.lessons)

    def concealed(self, source: Source) -> Subject:
        """The view that a model gets, for the phases that read code without asking one."""
        return conceal(self.subject(source), self.records.mask)

    def ownership(self, task: Task) -> Ownership:
        commands = f"{self.suite.commands.test_command} {self.suite.commands.build_command or ''}"
        scripts = frozenset(normpath(word.strip("'\";")) for word in commands.split())
        return Ownership(
            allow=self.request.allow,
            withheld=self.withheld,
            scripts=scripts,
            finding_path=task.path,
            installed=tuple(self.worktree.kept),
            is_rule_file=Rulebook(self.work().base, self.config).rule_file_test(),
            update_tests=self.request.update_tests,
        )


@dataclass
class TaskRun:
    """One task in one run: what intake found out, and what its commit will have to say."""

    run: RepairRun
    task: Task
    scope: Scope
    placement: tuple[str, ...]
    rules: str
    reviewed_diff: str
    commit_subject: str = ""
    has_tests: bool = False
    """New tests have been accepted, so code may change even for a finding that is not in code."""
    updates: dict[str, str] = field(default_factory=dict)
    """The existing tests that were changed, with the reasons."""
    removed: list[str] = field(default_factory=list)
    """The tests that those changes took away."""
    placements: dict[str, str] = field(default_factory=dict)
    """The new code outside the chosen place, with the reasons."""

    @property
    def reasons(self) -> list[str]:
        """One line for each changed test and each placement that had to be justified."""
        return [f"{what}: {why}" for what, why in (self.updates | self.placements).items()]

    def work(self) -> Subject:
        """The work so far, with the task as its description, so that reviewers know what it is for."""
        finding, work = self.task.finding, self.run.subject(self.run.work())
        title = f"Repair of a finding: {finding.title}" if finding else "A change to meet the requirement below"
        description = "\n\n".join(each.body for each in self.task.findings) if finding else self.task.text
        return replace(work, change=replace(work.change, title=title, description=description))

    def ask(self, role: str, answer: type[A], evidence: dict[str, str]) -> A:
        def question(opened: OpenChange) -> Prompt:
            code = shown_code(opened, self.task, self.scope, self.rules)
            request = f"{self.brief(evidence)}\n\nAnswer as instructed, in JSON."
            return prompt(answer, self.instructions(role, agent=False), code, request)

        return asyncio.run(self.run.models.ask(self.work(), question, answer))

    def instructions(self, role: str, *, agent: bool) -> str:
        request, language = self.run.request, self.run.config.language
        return render(
            f"repair/{role}.j2", agent=agent, allow=request.allow, update=request.update_tests, language=language
        )

    def brief(self, evidence: dict[str, str]) -> str:
        setting = {
            "Finding" if self.task.finding else "Requirement": self.task.text,
            "The change that was reviewed": self.reviewed_diff,
            "Test command": self.run.suite.command(),
            "Placement": "\n".join(self.placement),
        }
        return fenced(setting | evidence)
