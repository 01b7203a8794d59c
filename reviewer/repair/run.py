"""One repair run, and one task within it: what every phase works with, and how it asks a model."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from posixpath import normpath

from reviewer import pipeline
from reviewer.change.source import Source
from reviewer.config.model import Config
from reviewer.context.rules import Rulebook
from reviewer.domain.change import Subject
from reviewer.domain.options import Options
from reviewer.domain.result import Result
from reviewer.domain.templating import render
from reviewer.llm.answers import A
from reviewer.llm.model import Pool, Prompt, ProviderError
from reviewer.llm.prompts import fenced, prompt
from reviewer.llm.session import LimitReached, open_session
from reviewer.privacy.conceal import conceal, hidden_paths
from reviewer.privacy.masking import Masker
from reviewer.repair.ownership import Ownership
from reviewer.repair.prompts import shown_code
from reviewer.repair.records import Record, RepairRecords
from reviewer.repair.request import RepairRequest
from reviewer.repair.scope import Scope
from reviewer.repair.shell import CommandRunner
from reviewer.repair.stops import RepairAllowance, Stop
from reviewer.repair.suite import Suite
from reviewer.repair.tasks import Task
from reviewer.repair.worktree import ScratchRepository, Worktree


@dataclass
class RepairModels:
    pool: Pool
    config: Config
    allowance: RepairAllowance
    secrets: Sequence[str] = field(repr=False)
    progress: Callable[[str], None]
    _answered: list[str] = field(default_factory=list)

    def ask(self, answer: type[A], system: str, code: str, request: str) -> A:
        """The answer of the first provider to give a usable one."""
        return asyncio.run(self._ask(prompt(answer, system, code, request), answer))

    def review(self, source: Source, options: Options, previous: Result | None = None) -> Result:
        """A review that is complete: an incomplete one stops the run."""
        return complete(self.survey(source, options, previous))

    def survey(self, source: Source, options: Options, previous: Result | None = None) -> Result:
        self.allowance.seconds()
        review = pipeline.review(
            source.subject(self.config),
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

    async def _ask(self, question: Prompt, answer: type[A]) -> A:
        async with open_session(self.pool, self.config, self.allowance, Masker(self.secrets)) as session:
            try:
                provider, said = await session.ask_any(session.providers(first=self._answered), question, answer)
            except LimitReached:
                raise self.allowance.spent() from None
            except ProviderError as error:
                raise Stop(f"no model gave a usable answer ({error}); check the provider or name another") from None
        self._answered = [provider.name]
        return said


def complete(result: Result) -> Result:
    if reasons := result.receipt.degraded_reasons:
        raise Stop(f"the review is incomplete: {reasons[0]}")
    return result


@dataclass(frozen=True)
class RepairRun:
    """One run."""

    request: RepairRequest
    config: Config
    base: str
    """The commit that the configuration and the project's rules come from."""
    start: str
    store: ScratchRepository
    worktree: Worktree
    records: RepairRecords
    runner: CommandRunner
    fixer: CommandRunner | None
    """Runs the outside agent, if there is one."""
    suite: Suite
    models: RepairModels
    progress: Callable[[str], None]

    @property
    def has_model(self) -> bool:
        return bool(self.models.pool.providers)

    def begin(self, record: Record, heading: str = "") -> None:
        self.progress(self.records.mask(f"{record.label}: {heading}" if heading else record.label))
        self.records.open(record, heading)

    @contextmanager
    def work(self) -> Iterator[Source]:
        """What has been accepted since the last commit."""
        with self.store.source(self.base, self.worktree.commit, self.worktree.tree) as source:
            yield source

    @contextmanager
    def concealed_work(self) -> Iterator[Subject]:
        with self.work() as source:
            subject = source.subject(self.config)
            yield conceal(subject, hidden_paths(subject.change, self.config.never_send), self.records.mask)

    def ownership(self, task: Task) -> Ownership:
        commands = f"{self.suite.commands.test_command} {self.suite.commands.build_command or ''}"
        scripts = frozenset(normpath(word.strip("'\";")) for word in commands.split())
        with self.work() as source:
            is_rule_file = Rulebook(source.base, self.config).rule_file_test()
        installed = tuple(self.worktree.kept)
        return Ownership(self.request.allow, self.config.never_send, scripts, task.path, installed, is_rule_file)


@dataclass(frozen=True)
class TaskRun:
    """One task in one run."""

    run: RepairRun
    task: Task
    scope: Scope
    placement: tuple[str, ...]

    def ask(self, role: str, answer: type[A], evidence: dict[str, str], read: Sequence[str] = ()) -> A:
        with self.run.concealed_work() as subject:
            code = shown_code(subject, self.run.config, self.task, self.scope, read)
        request = f"{self.brief(evidence)}\n\nAnswer as instructed, in JSON."
        return self.run.models.ask(answer, self.instructions(role, agent=False), code, request)

    def instructions(self, role: str, *, agent: bool) -> str:
        request, config = self.run.request, self.run.config
        return render(f"repair/{role}.j2", agent=agent, allow=request.allow, language=config.language)

    def brief(self, evidence: dict[str, str]) -> str:
        task = {"Finding" if self.task.finding else "Requirement": self.task.text}
        setting = {"Test command": self.run.suite.command((), "junit.xml"), "Placement": "\n".join(self.placement)}
        return fenced(task | setting | evidence)
