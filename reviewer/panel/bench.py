"""What every conversation after discovery works with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from reviewer.consensus.locator import Locator
from reviewer.panel import exhibits
from reviewer.panel.answers import Answer
from reviewer.panel.records import Records
from reviewer.panel.session import A, Session, Stopped, prompt
from reviewer.providers.model import Prompt, Provider, ProviderError
from reviewer.templating import render


@dataclass(frozen=True)
class Bench:
    session: Session
    records: Records
    language: str
    hidden: Callable[[str], bool]
    """Whether a path is one that no prompt may hold."""
    progress: Callable[[str], None]
    notes: list[str] = field(default_factory=list)

    @property
    def locator(self) -> Locator:
        return self.records.locator

    def question(self, task: str, answer: type[Answer], code: str, **evidence: str) -> Prompt:
        """The task's template is the system prompt; the code and each named piece of evidence are fenced."""
        system = render(f"prompts/{task}.j2", language=self.language)
        sections = [
            f"## {name.replace('_', ' ').capitalize()}\n{exhibits.fence(text)}" for name, text in evidence.items()
        ]
        request = "\n\n".join([*sections, "Answer as instructed, in JSON."])
        return prompt(answer, system, f"## Code\n{exhibits.fence(code)}", request)

    async def ask_any(self, providers: Sequence[Provider], question: Prompt, answer: type[A]) -> tuple[Provider, A]:
        """The first of these providers to answer. Raises what the last one raised."""
        failure: Exception = ProviderError("unavailable", "no provider is available")
        for provider in providers:
            try:
                return provider, await self.session.ask(provider, question, answer)
            except ProviderError as error:
                failure = error
        raise failure

    def note_failure(self, what: str, error: ProviderError | Stopped) -> None:
        self.notes.append(f"{what} ({str(error) or 'a limit was reached'}).")
