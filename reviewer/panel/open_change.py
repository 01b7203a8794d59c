"""A change that is ready for questions to models: its secrets masked, its code at hand and a session connected."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from reviewer.analyzers.run import Analysis
from reviewer.config.model import Config
from reviewer.consensus.locator import Locator
from reviewer.domain.change import Subject
from reviewer.domain.errors import ReviewerError
from reviewer.domain.templating import render
from reviewer.llm.answers import Answer
from reviewer.llm.model import Prompt, ProviderError
from reviewer.llm.prompts import fenced, prompt
from reviewer.llm.session import LimitReached, Session
from reviewer.panel.code_reader import MOST_REQUESTS, CodeReader
from reviewer.panel.evidence import EvidenceFinder
from reviewer.privacy.conceal import Mask
from reviewer.tracking.head import HeadCode

T = TypeVar("T")


@dataclass(frozen=True)
class OpenChange:
    """Made by `pipeline.open_change` alone, so that no conversation can be given an unmasked view."""

    session: Session
    code: CodeReader
    config: Config
    analysis: Analysis
    mask: Mask
    hidden: Callable[[str], bool]
    """Whether a path is one that no prompt may hold."""
    progress: Callable[[str], None]
    notes: list[str] = field(default_factory=list)
    """For the receipt."""
    failures: set[str] = field(default_factory=set)
    """Reasons for which the review is degraded."""

    @property
    def subject(self) -> Subject:
        return self.code.subject

    @property
    def locator(self) -> Locator:
        return self.code.locator

    @property
    def head(self) -> HeadCode:
        return self.code.head

    @cached_property
    def evidence(self) -> EvidenceFinder:
        return EvidenceFinder(self.code)

    def question(self, task: str, answer: type[Answer], code: str, **evidence: str) -> Prompt:
        """A prompt whose instructions are the template `task`. The code and each piece of evidence are fenced."""
        system = render(f"prompts/{task}.j2", language=self.config.language, most_requests=MOST_REQUESTS)
        sections = fenced({name.replace("_", " ").capitalize(): text for name, text in evidence.items()})
        return prompt(
            answer, system, fenced({"Code": code or "None."}), f"{sections}\n\nAnswer as instructed, in JSON."
        )

    async def unless_git_fails(self, step: Awaitable[T], unchanged: T) -> T:
        """A step that cannot read the repository degrades the review, and what has been paid for is kept."""
        with self.degrading_if_git_fails():
            return await step
        return unchanged

    @contextmanager
    def degrading_if_git_fails(self) -> Iterator[None]:
        try:
            yield
        except ReviewerError as error:
            self.failures.add(f"The repository could not be read ({self.mask(str(error))}): run the review again.")

    def note_failure(self, what: str, error: ProviderError | LimitReached) -> None:
        self.notes.append(f"{what} ({str(error) or 'a limit was reached'}).")
