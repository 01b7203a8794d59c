"""Discovery: each role reads the chunks that the plan gives it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from reviewer.consensus.checklist import repeats
from reviewer.domain.findings import Claim
from reviewer.domain.roles import LEAD
from reviewer.domain.state import Reading
from reviewer.llm.lineup import Seat
from reviewer.llm.model import Prompt, Provider, ProviderError
from reviewer.llm.session import converse
from reviewer.panel.answers import Findings
from reviewer.panel.briefing import Briefing
from reviewer.panel.code_reader import LookUpLog
from reviewer.panel.criteria import CriterionVerdict
from reviewer.panel.open_change import OpenChange
from reviewer.panel.strategies import STRATEGIES
from reviewer.planning.chunks import Chunk
from reviewer.planning.ledger import Turnout
from reviewer.planning.plan import Plan, ReadingTask

READINGS_AT_ONCE = 32
LOOKUPS = 2


@dataclass
class Discovery:
    opened: OpenChange
    briefing: Briefing
    plan: Plan
    claims: list[Claim] = field(default_factory=list)
    turnout: Turnout = field(default_factory=Turnout)
    criteria: list[CriterionVerdict] = field(default_factory=list)
    """The lead's verdicts on what the linked issues ask."""
    read_by_the_lead: list[str] = field(default_factory=list)
    _summaries: dict[Provider, str] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        """What the change does, by the most preferred provider that said; else as an earlier run described it."""
        said = (self._summaries.get(provider) for provider in self.plan.pool.providers)
        return next(filter(None, said), self.briefing.tracker.previous.change_summary)

    @property
    def voices(self) -> int:
        """How many answered on their own. In a pipeline a role's later readers are told not to repeat the first."""
        in_turn = self.plan.strategy == "pipeline"
        return len({(each.role, "" if in_turn else each.provider) for each in self.turnout.readings})

    async def run(self, *, tight_budget: bool) -> None:
        # When the budget may run out, readings are finished in order of risk instead of all being begun.
        window = asyncio.Semaphore(1 if tight_budget else READINGS_AT_ONCE)
        await asyncio.gather(*(self._staff(assignment, window) for assignment in self.plan.assignments))
        # Who answered first must change neither the later prompts nor the result.
        self.claims.sort(key=lambda claim: (claim.role, claim.provider or "", claim.path, claim.line))

    async def _staff(self, assignment: ReadingTask, window: asyncio.Semaphore) -> None:
        fill, read = STRATEGIES[self.plan.strategy], partial(self._read, assignment.chunk, assignment.role)
        async with window:
            lineup = self.opened.session.lineup(assignment.candidates)
            await self.opened.unless_git_fails(fill(read, lineup, assignment.seats), None)

    async def _read(self, chunk: Chunk, role: str, seat: Seat, shown: Sequence[Claim]) -> list[Claim]:
        name, look_ups = seat.provider.name, LookUpLog(self.opened.code)
        try:
            claims = await self._read_in_parts(chunk, role, seat, shown, look_ups)
        except ProviderError as error:
            self.turnout.errors.setdefault(name, str(error))
            self.opened.progress(f"{role} on {name} failed: {error}")
            raise
        key = self.briefing.material.key(role, chunk, look_ups.requests)
        reading = Reading(role=role, provider=name, passages=chunk.ids, key=key, requests=look_ups.requests)
        self.turnout.readings.append(reading)
        self.opened.progress(f"{role} on {name}: {len(claims)} reported")
        return claims

    async def _read_in_parts(
        self, chunk: Chunk, role: str, seat: Seat, shown: Sequence[Claim], look_ups: LookUpLog, bare: bool = False
    ) -> list[Claim]:
        """Reads a chunk that is too much for the model in halves. Claims are kept at once, so a failure loses none."""
        said: list[Claim] = []

        def look_up(answer: Findings) -> str:
            # What a reviewer said before it looked, and does not say again, is left to the editor to confirm.
            latest = self._claims_in(answer, chunk, role, seat.provider, shown)
            unsaid = (claim for claim, again in zip(said, repeats(said, latest), strict=True) if not again)
            said[:] = [*latest, *(claim if answer.requests else claim.but(suspected=True) for claim in unsaid)]
            return look_ups(answer.requests)

        question = self.briefing.prompt(chunk, role, earlier=shown, bare=bare)
        try:
            answer = await converse(partial(self._ask, chunk, seat), question, look_up, LOOKUPS)
        except ProviderError as error:
            overflow = error.kind == "overflow"
            parts = chunk.halves() or ((chunk,) if overflow and not bare else ())
            if not parts or not (overflow or error.kind == "truncated"):
                raise
            bare = bare or overflow
            return [c for part in parts for c in await self._read_in_parts(part, role, seat, shown, look_ups, bare)]
        finally:
            self.claims += (claim.tracked(requests=look_ups.requests) for claim in said)
        if role == LEAD:
            self.criteria += answer.criteria
            self.read_by_the_lead += chunk.paths
        if self.briefing.describes(chunk, role):
            self._summaries[seat.provider] = " ".join(answer.summary.split())
        return said

    def _claims_in(
        self, answer: Findings, chunk: Chunk, role: str, provider: Provider, shown: Sequence[Claim]
    ) -> list[Claim]:
        claims = [item.claim(role, provider.name) for item in answer.findings]
        listed = [claim for claim in self.briefing.known_in(chunk) if claim.source == "model"]
        return [
            claim.but(echoed=echo, baseline=self.briefing.baseline_of(claim))
            for claim, echo in zip(claims, repeats(claims, [*shown, *listed]), strict=True)
        ]

    async def _ask(self, chunk: Chunk, seat: Seat, question: Prompt) -> Findings:
        self.turnout.attempted.add(seat.provider.name)
        return await self.opened.session.ask(seat, question, Findings, divisible=bool(chunk.halves()))
