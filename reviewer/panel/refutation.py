"""What a refutation does to a finding, whether it comes from a challenger or from a debate's judge."""

import asyncio
from collections.abc import Sequence
from typing import Literal, NamedTuple

from reviewer.consensus.checklist import with_members
from reviewer.context import exhibits
from reviewer.context.rules import TeamRule
from reviewer.domain.findings import Claim, Dissent, Finding, HearingOutcome, contestable
from reviewer.domain.tracking import ClaimEvent
from reviewer.llm.session import Unanswered
from reviewer.panel.answers import Challenge, Reconsideration, Ruling
from reviewer.panel.open_change import OpenChange
from reviewer.panel.team_rules import is_prose, ruled_out
from reviewer.tracking.head import could_fix


class Refutation(NamedTuple):
    finding: Finding
    outcome: HearingOutcome | Literal["unheard"]
    """`unheard` if a critical's reporter could not be asked."""


def open_to_doubt(finding: Finding) -> list[Claim]:
    """The claims that a model may judge, and that have not yet survived a challenge."""
    return [claim for claim in contestable(finding) if claim.challenge != "survived"]


def dissent_from(answer: Challenge | Ruling, provider: str, finding: Finding, opened: OpenChange) -> Dissent:
    """It carries evidence only if it quotes live code. A comment, a document, a rule or a test proves no guard."""
    head = opened.code.head
    place = head.find_live(answer.evidence, answer.path, answer.line)
    if place and (place.path == finding.path or not is_prose(place.path)):
        code = head.live_code(place)
        if code and all(could_fix(claim, place.path) for claim in contestable(finding)):
            return Dissent(provider=provider, reason=answer.reason, path=place.path, evidence=code)
    return Dissent(provider=provider, reason=answer.reason)


async def refute(
    finding: Finding, doubted: Sequence[Claim], dissent: Dissent, opened: OpenChange, rule: TeamRule | None = None
) -> Refutation:
    """Closes the doubted claims if code or a `rule` bears the dissent out, and each critical's reporter withdraws."""
    founded = bool(dissent.evidence or rule)
    criticals = [claim for claim in doubted if claim.severity == "critical" and claim.source == "model"]
    authors = dict.fromkeys(claim.provider for claim in criticals) if founded else {}
    withdrawals = await asyncio.gather(
        *(_withdraws([c for c in criticals if c.provider == author], dissent, rule, opened) for author in authors)
    )
    upheld = founded and all(withdrawals)
    finding = finding.but(dissent=(*finding.dissent, dissent.but(upheld=upheld)))
    if not upheld:
        return Refutation(finding, "maintained" if False in withdrawals else "unheard" if founded else "unproven")
    cited = opened.code.head.cite(dissent.path, dissent.evidence) if dissent.evidence else None

    def closed(claim: Claim) -> Claim:
        if rule:
            return ruled_out(claim, rule, dissent.reason, cited)
        event = ClaimEvent.WITHDRAWN if authors else ClaimEvent.REFUTED
        return claim.after(event, by=dissent.provider, detail=dissent.reason, citation=cited)

    members = (closed(claim) if claim in doubted else claim for claim in finding.members)
    return Refutation(with_members(finding, members), "ruled_out" if rule else "refuted")


async def _withdraws(
    claims: Sequence[Claim], dissent: Dissent, rule: TeamRule | None, opened: OpenChange
) -> bool | None:
    """None if the author gave no answer."""
    author = [provider for provider in opened.session.providers() if provider.name == claims[0].provider]
    quoted = f"\nIt quotes {exhibits.label(dissent.path)}:\n{dissent.evidence}" if dissent.evidence else ""
    question = opened.question(
        "reconsider",
        Reconsideration,
        opened.code.about(claims),
        rules_of_the_team=exhibits.rules([rule] if rule else []),
        your_finding=exhibits.statements(claims),
        refutation=dissent.reason + quoted,
    )
    try:
        _, answer = await opened.session.ask_any(author, question, Reconsideration)
    except Unanswered as error:
        opened.note_failure(f"The author of a critical finding in {claims[0].path} could not reconsider it", error)
        return None
    return answer.decision == "withdraw"
