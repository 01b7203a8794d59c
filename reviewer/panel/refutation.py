"""What a refutation does to a finding, whether it comes from a challenger or from a debate's judge."""

from collections.abc import Sequence

from reviewer.consensus.checklist import with_changed
from reviewer.context import exhibits
from reviewer.context.rules import TeamRule
from reviewer.domain.findings import Claim, Dissent, Finding, HearingOutcome, contestable
from reviewer.domain.tracking import Citation, ClaimState, CodeQuery
from reviewer.panel.answers import Challenge, Reconsideration, Ruling
from reviewer.panel.open_change import OpenChange
from reviewer.panel.team_rules import is_prose, ruled_out
from reviewer.tracking.head import could_fix


def dissent_from(answer: Challenge | Ruling, provider: str, finding: Finding, opened: OpenChange) -> Dissent:
    """The answer as a dissent. Its quote is kept only if it is live code that could close the finding."""
    place = opened.head.find_live(answer.evidence, answer.path, answer.line)
    if place and (place.path == finding.path or not is_prose(place.path)):
        code = opened.locator.live_code(place)
        if code and all(could_fix(claim, place.path) for claim in contestable(finding)):
            return Dissent(provider=provider, reason=answer.reason, path=place.path, evidence=code)
    return Dissent(provider=provider, reason=answer.reason)


def with_dissent(finding: Finding, dissent: Dissent) -> Finding:
    return finding.but(dissent=tuple(dict.fromkeys((*finding.dissent, dissent))))


async def refute(
    finding: Finding,
    claims: Sequence[Claim],
    dissent: Dissent,
    opened: OpenChange,
    rule: TeamRule | None = None,
    requests: tuple[CodeQuery, ...] = (),
    among: Sequence[Claim] = (),
) -> tuple[Finding, HearingOutcome]:
    """Closes these claims if code or a `rule` bears the dissent out, and each critical's reporter withdraws.

    `requests` are the refuter's look-ups, and `among` the other claims that it was shown. Raises one of `Unanswered`
    if a reporter cannot be asked, so that nothing is stored and the question is put again.
    """
    founded = bool(dissent.evidence or rule)
    criticals = [claim for claim in claims if claim.severity == "critical" and claim.source == "model"]
    authors = dict.fromkeys(claim.provider for claim in criticals) if founded else {}
    upheld = founded
    for author in authors:
        own = [claim for claim in criticals if claim.provider == author]
        upheld = upheld and await _withdraws(own, dissent, rule, opened)
    finding = with_dissent(finding, dissent.but(upheld=upheld))
    if not upheld:
        return finding, "maintained" if founded else "unproven"
    citation = Citation(path=dissent.path, code=dissent.evidence) if dissent.evidence else None
    shown = [*claims, *among]

    def closed(claim: Claim) -> Claim:
        if rule:
            claim = ruled_out(claim, rule, dissent.reason)
        else:
            state = ClaimState.WITHDRAWN if authors else ClaimState.REFUTED
            claim = claim.closed(state, by=dissent.provider, detail=dissent.reason)
        return opened.evidence.judged(claim, "challenge", "closed", shown, requests=requests, citation=citation)

    return with_changed(finding, claims, closed), "ruled_out" if rule else "refuted"


async def _withdraws(claims: Sequence[Claim], dissent: Dissent, rule: TeamRule | None, opened: OpenChange) -> bool:
    author = [provider for provider in opened.session.providers() if provider.name == claims[0].provider]
    quoted = f"\nIt quotes {exhibits.label(dissent.path)}:\n{dissent.evidence}" if dissent.evidence else ""
    question = opened.question(
        "reconsider",
        Reconsideration,
        opened.evidence.shown(claims),
        rules_of_the_team=exhibits.rules([rule] if rule else []),
        your_finding=exhibits.statements(claims),
        refutation=dissent.reason + quoted,
    )
    _, answer = await opened.session.ask_any(author, question, Reconsideration)
    return answer.decision == "withdraw"
