"""The stages of one review, each joined to the open change. `pipeline.run_stages` runs them in order."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from reviewer.consensus.grounding import ground_reports
from reviewer.domain.findings import Claim, Finding
from reviewer.domain.options import Options
from reviewer.domain.result import Policy, Result
from reviewer.llm.model import Pool
from reviewer.panel.briefing import Briefing
from reviewer.panel.debate import debate
from reviewer.panel.discover import Discovery
from reviewer.panel.edit import edit_and_challenge
from reviewer.panel.open_change import OpenChange
from reviewer.panel.reground import ground_all
from reviewer.panel.rehear import rehear
from reviewer.panel.verify import Verified, verify
from reviewer.planning.estimate import summarise
from reviewer.planning.plan import Plan, make_plan
from reviewer.privacy.conceal import conceal_claim
from reviewer.tracking.follow import Tracker
from reviewer.verdict.receipt import RunOutcome, planned, policy_of, written_up


@dataclass(frozen=True)
class Stages:
    opened: OpenChange
    options: Options
    previous: Result
    outside: Sequence[Claim]
    """What other bots have said."""
    started: float = field(default_factory=time.monotonic)

    @property
    def policy(self) -> Policy:
        return policy_of(self.opened.config)

    def plan(self, pool: Pool) -> Plan:
        opened = self.opened
        plan = make_plan(opened.subject, opened.config, self.options, pool, self.previous, opened.code.head.regions)
        opened.session.tier = plan.tier
        opened.progress(plan.outline)
        return plan

    def track(self, plan: Plan) -> Tracker:
        return Tracker(
            self.previous,
            self.opened.code.head,
            self.policy,
            tools_run=self.opened.analysis.ran,
            outside=self.outside,
            rules=self.opened.code.surroundings.rulebook.ids,
            exposed=plan.exposed,
            ask_again=self.options.rediscover,
        )

    def reported(self, tracker: Tracker) -> list[Claim]:
        """What analyzers, tools and other bots say, masked and placed."""
        reports = [conceal_claim(claim, self.opened.mask) for claim in (*self.opened.analysis.claims, *self.outside)]
        return ground_reports(reports, tracker.findings, self.opened.locator)

    def brief(self, plan: Plan, tracker: Tracker, reported: Sequence[Claim]) -> tuple[Discovery, Result]:
        """The panel, ready to read, and a result that so far holds the plan and its estimate."""
        opened, config = self.opened, self.opened.config
        known = [*(claim for claim in reported if claim.source != "bot"), *tracker.standing]
        briefing = Briefing(opened.subject, config, opened.code.surroundings, known, plan, self.previous.change_summary)
        estimate = summarise(plan, briefing.calls(), config, self.options)
        result = planned(opened.subject.change, plan, estimate, config, briefing.design.status)
        return Discovery(opened, briefing, plan), result

    async def discover_and_verify(self, discovery: Discovery, tracker: Tracker, result: Result) -> Verified:
        """Both at once. The new claims are left in `discovery`."""
        verifying = self.opened.unless_git_fails(verify(tracker, self.opened), Verified(list(tracker.findings), True))
        verified, _ = await asyncio.gather(verifying, discovery.run(tight_budget=result.plan.over_budget))
        return verified

    async def ground(self, discovery: Discovery, reported: Sequence[Claim]) -> list[Claim]:
        """All of this run's claims, each tied to its lines and its definition."""
        claims = [*reported, *await ground_all(discovery.claims, self.opened, self.policy)]
        with self.opened.degrading_if_git_fails():
            return list(map(self.opened.code.head.anchored, claims))
        return claims

    async def edit_and_challenge(
        self, findings: list[Finding], discovery: Discovery, tracker: Tracker, result: Result
    ) -> list[Finding]:
        """A debate comes before them, and after them the challenges that a dispute or a new rule calls for."""
        opened = self.opened
        if discovery.plan.strategy == "debate" and discovery.claims:
            earlier = {finding.id for finding in tracker.findings}
            findings = await opened.unless_git_fails(debate(findings, earlier, result.plan.providers, opened), findings)
        findings = await edit_and_challenge(findings, tracker.rated(findings), discovery, self.policy)
        return await rehear(findings, self.previous, self.options.dispute, opened)

    def write_up(
        self, findings: list[Finding], discovery: Discovery, tracker: Tracker, verified: Verified, result: Result
    ) -> Result:
        """The result, with the receipt and all that the next run needs. Only the gate is still to be decided."""
        opened, session = self.opened, self.opened.session
        with opened.degrading_if_git_fails():
            findings = tracker.recorded(findings)
        outcome = RunOutcome(
            findings=tracker.compared(findings),
            turnout=discovery.turnout,
            usage=session.usage.but(seconds=round(time.monotonic() - self.started, 2)),
            limits_reached=session.limits_reached,
            notes=[*session.notes, *opened.notes],
            failures=opened.failures,
            unweighed=tracker.unweighed(findings),
            verification_failed=verified.failed,
        )
        result, measured = result.but(change_summary=discovery.summary), opened.analysis.measurements
        return written_up(
            result, opened.subject.change, discovery.plan, outcome, measured, opened.config, self.previous
        )
