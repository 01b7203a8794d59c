"""Discovery: every role reads every chunk, with as many providers as the tier asks."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from reviewer.consensus.checklist import repeats
from reviewer.domain.findings import Category, Claim
from reviewer.domain.tokens import estimate_tokens
from reviewer.llm.lineup import Seat
from reviewer.llm.model import Prompt, Provider, ProviderError
from reviewer.llm.session import converse
from reviewer.panel.answers import CodeRequest, Findings
from reviewer.panel.briefing import Briefing
from reviewer.panel.open_change import OpenChange
from reviewer.panel.strategies import STRATEGIES
from reviewer.planning.chunks import Chunk
from reviewer.planning.ledger import Turnout
from reviewer.planning.plan import Assignment, Desk, Plan

CHUNKS_AT_ONCE = 8
LOOKUPS = 2
WORTH_A_WAIT = 8000
"""Shared tokens from which a warm cache saves enough to be worth a second round trip."""
CACHEABLE = 1024
PRIMING_SECONDS = 15
"""A cache can be read once the first answer has begun, long before it ends."""


@dataclass
class Discovery:
    opened: OpenChange
    briefing: Briefing
    plan: Plan
    claims: list[Claim] = field(default_factory=list)
    turnout: Turnout = field(default_factory=Turnout)
    looked_up: list[CodeRequest] = field(default_factory=list)
    """What was asked for by the reviewers who then reported something."""
    _answered: set[tuple[Desk, Provider]] = field(default_factory=set)
    _summaries: dict[Provider, str] = field(default_factory=dict)
    _primed: frozenset[Chunk] = frozenset()
    _primers: dict[tuple[Chunk, Provider], asyncio.Event] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        """What the change does, by the most preferred provider that said; else as an earlier run described it."""
        said = (self._summaries.get(provider) for provider in self.plan.pool.providers)
        return next(filter(None, said), self.briefing.described)

    @property
    def voices(self) -> int:
        """How many answered on their own. In a pipeline a desk's later readers are told not to repeat the first."""
        return len({desk for desk, _ in self._answered} if self.plan.strategy == "pipeline" else self._answered)

    async def run(self, *, tight_budget: bool) -> None:
        shared = {
            a.chunk: estimate_tokens(self.briefing.prompt(a.chunk, next(iter(a.desks))).shared)
            for a in self.plan.assignments
            if len(a.desks) > 1
        }
        if max(shared.values(), default=0) >= WORTH_A_WAIT and self.plan.strategy != "fastest":
            self._primed = frozenset(chunk for chunk, tokens in shared.items() if tokens >= CACHEABLE)
        # When the budget may run out, whole chunks are finished in order of risk instead of all being begun.
        window = asyncio.Semaphore(1 if tight_budget else CHUNKS_AT_ONCE)
        await asyncio.gather(*(self._staff(assignment, window) for assignment in self.plan.assignments))
        # Who answered first must change neither the later prompts nor the result.
        self.claims.sort(key=lambda claim: (claim.role, claim.provider or "", claim.path, claim.line))

    async def _staff(self, assignment: Assignment, window: asyncio.Semaphore) -> None:
        fill, lineup = STRATEGIES[self.plan.strategy], self.opened.session.lineup
        async with window:
            reads = (
                fill(partial(self._read, assignment.chunk, desk), lineup(seats.candidates), seats.count)
                for desk, seats in assignment.desks.items()
            )
            await asyncio.gather(*(self.opened.unless_git_fails(read, None) for read in reads))

    async def _read(self, chunk: Chunk, desk: Desk, seat: Seat, shown: Sequence[Claim]) -> list[Claim]:
        reader = f"{', '.join(desk)} on {seat.provider.name}"
        try:
            claims = await self._read_in_parts(chunk, desk, seat, shown)
        except ProviderError as error:
            self.turnout.errors.setdefault(seat.provider.name, str(error))
            self.opened.progress(f"{reader} failed: {error}")
            raise
        self.opened.progress(f"{reader}: {len(claims)} reported")
        return claims

    async def _read_in_parts(
        self, chunk: Chunk, desk: Desk, seat: Seat, shown: Sequence[Claim], bare: bool = False
    ) -> list[Claim]:
        """Each part is recorded as it is answered, so that a later failure loses none of its claims."""
        provider = seat.provider
        said: list[Claim] = []
        requests: list[CodeRequest] = []

        def look_up(answer: Findings) -> str:
            # What a reviewer said before it looked, and does not say again, is left to the editor to confirm.
            latest = self._claims_in(answer, chunk, desk, provider, shown)
            unsaid = (claim for claim, again in zip(said, repeats(said, latest), strict=True) if not again)
            said[:] = [*latest, *(claim if answer.requests else claim.but(suspected=True) for claim in unsaid)]
            requests.extend(answer.requests)
            return self.opened.code.fetch(answer.requests)

        question = self.briefing.prompt(chunk, desk, earlier=shown, bare=bare)
        try:
            answer = await converse(partial(self._ask, chunk, seat), question, look_up, LOOKUPS)
        except ProviderError as error:
            overflow = error.kind == "overflow"
            parts = chunk.halves() or ((chunk,) if overflow and not bare else ())
            if not parts or not (overflow or error.kind == "truncated"):
                raise
            return [c for part in parts for c in await self._read_in_parts(part, desk, seat, shown, bare or overflow)]
        finally:
            self.claims += said
            self.looked_up += requests if said else []
        self.turnout.answers.extend((role, provider.name, chunk.passages) for role in desk)
        self._answered.add((desk, provider))
        if self.briefing.describes(chunk, desk):
            self._summaries[provider] = " ".join(answer.summary.split())
        return said

    def _claims_in(
        self, answer: Findings, chunk: Chunk, desk: Desk, provider: Provider, shown: Sequence[Claim]
    ) -> list[Claim]:
        claims = [item.claim(_credited(desk, item.category), provider.name) for item in answer.findings]
        listed = [claim for claim in self.briefing.known_in(chunk) if claim.source == "model"]
        return [
            claim.but(echoed=echo, baseline=self.briefing.baseline_of(claim, desk))
            for claim, echo in zip(claims, repeats(claims, [*shown, *listed]), strict=True)
        ]

    async def _ask(self, chunk: Chunk, seat: Seat, question: Prompt) -> Findings:
        provider, own = seat.provider, asyncio.Event()
        if chunk in self._primed and provider.kind != "compatible":
            question = replace(question, cache=True)
            if (primer := self._primers.setdefault((chunk, provider), own)) is not own:
                with suppress(TimeoutError):
                    await asyncio.wait_for(primer.wait(), PRIMING_SECONDS)
        self.turnout.attempted.add(provider.name)
        try:
            return await self.opened.session.ask(seat, question, Findings, divisible=bool(chunk.halves()))
        finally:
            own.set()


def _credited(desk: Desk, category: Category) -> str:
    """One call is one voice, however many roles it holds."""
    specialist = {"security": "security-scanner", "complexity": "refactor-reviewer"}.get(category)
    return specialist if specialist in desk else desk[0]
