"""The repair's dealings with models: its own questions, and reviews by the panel, out of one allowance."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from reviewer import pipeline
from reviewer.change.source import Source
from reviewer.config.model import Config
from reviewer.domain.options import Options
from reviewer.domain.result import Result
from reviewer.llm.answers import A
from reviewer.llm.model import Pool, Prompt, ProviderError
from reviewer.llm.prompts import prompt
from reviewer.llm.session import LimitReached, open_session
from reviewer.privacy.masking import Masker
from reviewer.repair.allowance import RepairAllowance
from reviewer.repair.stops import Stop


@dataclass
class Crew:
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
