"""The repair's dealings with models: its own questions, and reviews by the panel, out of one allowance."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from reviewer import pipeline
from reviewer.change.source import Source
from reviewer.masking import Masker
from reviewer.options import Options
from reviewer.panel.session import A, Session, Stopped, prompt
from reviewer.providers.client import connect
from reviewer.providers.model import Pool, Prompt, ProviderError
from reviewer.repair.allowance import Allowance
from reviewer.repair.stops import Stop
from reviewer.result import Result


@dataclass
class Crew:
    pool: Pool
    allowance: Allowance
    secrets: Sequence[str] = field(repr=False)
    progress: Callable[[str], None]
    _failed: list[str] = field(default_factory=list)

    def ask(self, answer: type[A], system: str, code: str, request: str) -> A:
        """The answer of the first provider to give a usable one."""
        return asyncio.run(self._ask(prompt(answer, system, code, request), answer))

    def review(self, source: Source, options: Options, previous: Result | None = None) -> Result:
        """A review that is complete: an incomplete one stops the run."""
        return complete(self.survey(source, options, previous))

    def survey(self, source: Source, options: Options, previous: Result | None = None) -> Result:
        config, options = self.allowance.limits(options)
        subject = source.subject(config)
        result = asyncio.run(
            pipeline.review(
                subject, config, options, self.pool, previous=previous, secrets=self.secrets, progress=self.progress
            )
        )
        self.allowance.charge(result.usage)
        # The review knows only its share of the limits, and would quote that.
        if result.receipt.limit_reached:
            raise self.allowance.spent()
        return result

    async def _ask(self, question: Prompt, answer: type[A]) -> A:
        config, options = self.allowance.limits(Options())
        seconds, failures = options.timeout_minutes * 60, []
        async with connect(timeout=seconds / 3) as models:
            deadline = asyncio.get_running_loop().time() + seconds
            session = Session(models, self.pool, config, options, Masker(self.secrets), deadline)
            try:
                for provider in session.providers(last=self._failed):
                    try:
                        return await session.ask(provider, question, answer)
                    except ProviderError as error:
                        self._failed.append(provider.name)
                        failures.append(f"{provider.name}: {error}")
            except Stopped:
                raise self.allowance.spent() from None
            finally:
                self.allowance.charge(session.usage)
        raise Stop(f"no model gave a usable answer ({'; '.join(failures)}); mend the provider or name another")


def complete(result: Result) -> Result:
    if reasons := result.receipt.degraded_reasons:
        raise Stop(f"the review is incomplete: {reasons[0]}")
    return result
