"""What a refutation does to a finding, whether it comes from a challenger or from a debate's judge."""

import asyncio
from collections.abc import Sequence

from reviewer.consensus.checklist import with_members
from reviewer.context import exhibits
from reviewer.domain.findings import Claim, Dissent, Finding
from reviewer.domain.paths import is_docs
from reviewer.domain.tracking import ClaimEvent
from reviewer.llm.session import Unanswered
from reviewer.panel.answers import Challenge, Reconsideration, Ruling
from reviewer.panel.open_change import OpenChange
from reviewer.tracking.head import could_fix


def open_to_doubt(finding: Finding) -> list[Claim]:
    """No model can lift an analyzer's or a tool's claim, nor one that has already survived its challenge."""
    return [c for c in finding.members if c.is_open and c.source in ("model", "bot") and c.challenge != "survived"]


def dissent_from(answer: Challenge | Ruling, provider: str, finding: Finding, opened: OpenChange) -> Dissent:
    """It carries evidence only if it quotes live code. A comment, a document or a test proves no guard."""
    head = opened.code.head
    place = head.locator.find(answer.evidence, answer.path, answer.line)
    if place and place.side == "head" and (place.path == finding.path or not is_docs(place.path)):
        code = head.live_code(place)
        if code and all(could_fix(claim, place.path) for claim in open_to_doubt(finding)):
            return Dissent(provider=provider, reason=answer.reason, path=place.path, evidence=code)
    return Dissent(provider=provider, reason=answer.reason)


async def refute(finding: Finding, dissent: Dissent, opened: OpenChange) -> Finding:
    doubted = open_to_doubt(finding)
    criticals = [claim for claim in doubted if claim.severity == "critical" and claim.source == "model"]
    authors = dict.fromkeys(claim.provider for claim in criticals) if dissent.evidence else {}
    withdrawals = await asyncio.gather(
        *(_withdraws([claim for claim in criticals if claim.provider == author], dissent, opened) for author in authors)
    )
    upheld = bool(dissent.evidence) and all(withdrawals)
    if upheld:
        event = ClaimEvent.WITHDRAWN if authors else ClaimEvent.REFUTED
        cited = opened.code.head.cite(dissent.path, dissent.evidence)
        members = (
            c.after(event, by=dissent.provider, detail=dissent.reason, citation=cited) if c in doubted else c
            for c in finding.members
        )
        finding = with_members(finding, members)
    return finding.but(dissent=(*finding.dissent, dissent.but(upheld=upheld)))


async def _withdraws(claims: Sequence[Claim], dissent: Dissent, opened: OpenChange) -> bool:
    author = [provider for provider in opened.session.providers() if provider.name == claims[0].provider]
    question = opened.question(
        "reconsider",
        Reconsideration,
        opened.code.about(claims),
        your_finding=exhibits.statements(claims),
        refutation=f"{dissent.reason}\nIt quotes {exhibits.label(dissent.path)}:\n{dissent.evidence}",
    )
    try:
        _, answer = await opened.session.ask_any(author, question, Reconsideration)
    except Unanswered as error:
        opened.note_failure(f"The author of a critical finding in {claims[0].path} could not reconsider it", error)
        return False
    return answer.decision == "withdraw"
