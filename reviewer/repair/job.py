"""What every phase works with."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from posixpath import normpath

from reviewer.change.source import Source
from reviewer.config.model import Config
from reviewer.domain.change import Subject
from reviewer.domain.templating import render
from reviewer.llm.answers import A
from reviewer.llm.prompts import fenced
from reviewer.privacy.conceal import conceal, hidden_paths
from reviewer.repair.crew import Crew
from reviewer.repair.order import RepairRequest, Task
from reviewer.repair.ownership import Ownership
from reviewer.repair.prompts import dossier
from reviewer.repair.records import Record, RepairRecords
from reviewer.repair.runner import CommandRunner
from reviewer.repair.scope import Scope
from reviewer.repair.store import Store
from reviewer.repair.suite import Suite
from reviewer.repair.worktree import Worktree


@dataclass(frozen=True)
class Workshop:
    """One run."""

    order: RepairRequest
    config: Config
    base: str
    """The commit that the configuration and the project's rules come from."""
    start: str
    store: Store
    worktree: Worktree
    records: RepairRecords
    runner: CommandRunner
    fixer: CommandRunner | None
    """Runs the outside agent, if there is one."""
    suite: Suite
    crew: Crew
    progress: Callable[[str], None]

    @property
    def has_model(self) -> bool:
        return bool(self.crew.pool.providers)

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
        return Ownership(self.order.allow, self.config.never_send, scripts, task.path, tuple(self.worktree.kept))


@dataclass(frozen=True)
class Job:
    """One task in one run."""

    shop: Workshop
    task: Task
    scope: Scope
    placement: tuple[str, ...]

    def ask(self, role: str, answer: type[A], evidence: dict[str, str], read: Sequence[str] = ()) -> A:
        with self.shop.concealed_work() as subject:
            code = dossier(subject, self.shop.config, self.task, self.scope, read)
        request = f"{self.brief(evidence)}\n\nAnswer as instructed, in JSON."
        return self.shop.crew.ask(answer, self.instructions(role, agent=False), code, request)

    def instructions(self, role: str, *, agent: bool) -> str:
        order, config = self.shop.order, self.shop.config
        return render(f"repair/{role}.j2", agent=agent, allow=order.allow, language=config.language)

    def brief(self, evidence: dict[str, str]) -> str:
        task = {"Finding" if self.task.finding else "Requirement": self.task.text}
        setting = {"Test command": self.shop.suite.command((), "junit.xml"), "Placement": "\n".join(self.placement)}
        return fenced(task | setting | evidence)
