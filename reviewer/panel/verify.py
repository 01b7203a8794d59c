"""After a push: is each open finding still there? It looks at the checklist only, and raises nothing new."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from reviewer.config.model import Config
from reviewer.consensus.checklist import with_members
from reviewer.consensus.fingerprint import squeezed
from reviewer.consensus.grounding import at
from reviewer.consensus.locator import Locator, Place
from reviewer.consensus.quotes import is_comment
from reviewer.context import exhibits
from reviewer.domain.findings import RANK, Claim, Finding
from reviewer.domain.plural import counted
from reviewer.domain.tracking import ClaimEvent
from reviewer.llm.answers import Unusable
from reviewer.llm.session import Unanswered
from reviewer.panel.answers import Check, Checks
from reviewer.panel.open_change import OpenChange
from reviewer.planning.chunks import Chunk
from reviewer.planning.passages import Passage
from reviewer.planning.push import Push
from reviewer.tracking.follow import Followed, verifiable

BATCH = 8
REACH = 15


async def verify(followed: Followed, opened: OpenChange, config: Config) -> tuple[list[Finding], bool]:
    """The checklist, and whether a call got no answer."""
    by_author: dict[str, list[Finding]] = defaultdict(list)
    for finding in followed.to_verify:
        if not opened.hidden(finding.path):
            gravest = max(verifiable(finding), key=lambda claim: RANK[claim.severity])
            by_author[gravest.provider or ""].append(finding)
    batches = await asyncio.gather(
        *(
            _verify(findings[n : n + BATCH], author, followed.push, opened, config)
            for author, findings in by_author.items()
            for n in range(0, len(findings), BATCH)
        )
    )
    checked = {finding.id: finding for batch in batches for finding in batch or ()}
    return [checked.get(finding.id, finding) for finding in followed.findings], None in batches


async def _verify(
    findings: list[Finding], author: str, push: Push, opened: OpenChange, config: Config
) -> list[Finding] | None:
    """Those that got a verdict, or None if the call failed. The others go on awaiting one."""
    opened.progress(f"verifying {counted(len(findings), 'open finding')}")
    claims = [claim for finding in findings for claim in verifiable(finding)]
    paths = {claim.path for claim in claims}
    undone = [
        f"Part of the change to {exhibits.label(path)} was undone."
        for path in sorted(paths)
        if push.took_back_from(path)
    ]
    question = opened.question(
        "verify",
        Checks,
        opened.code.around(claims, REACH),
        new_in_this_push="\n".join(
            [*undone, exhibits.diff(_most_relevant(push.fresh, paths, config.chunk_tokens).files)]
        ),
        checklist="\n\n".join(map(_entry, findings)),
    )
    try:
        # Its author goes first: no other provider outvotes a critical.
        _, answer = await opened.session.ask_any(opened.session.providers(first=[author]), question, Checks)
    except Unanswered as error:
        opened.note_failure(
            f"The verification of {', '.join(f.id for f in findings)} did not run, so each stays open", error
        )
        return [] if isinstance(error, Unusable) else None
    checks = {check.id.strip(): check for check in answer.checks}
    return [_checked(finding, checks[finding.id], push, opened.locator) for finding in findings if finding.id in checks]


def _most_relevant(fresh: Sequence[Passage], paths: set[str], tokens: int) -> Chunk:
    kept: list[Passage] = []
    for passage in sorted(fresh, key=lambda passage: passage.file.path not in paths):
        if (tokens := tokens - Chunk((passage,)).tokens) < 0 and kept:
            break
        kept.append(passage)
    return Chunk(tuple(kept))


def _entry(finding: Finding) -> str:
    claims = verifiable(finding)
    state = "has changed" if any(claim.awaiting == "judgement" for claim in claims) else "is unchanged"
    return f"id {finding.id} (the code that it quotes {state})\n{exhibits.statements(claims)}"


def _checked(finding: Finding, check: Check, push: Push, locator: Locator) -> Finding:
    claims = verifiable(finding)
    undone = [claim.path for claim in claims if push.took_back_from(claim.path)]
    cited = locator.occurrences(dict.fromkeys([finding.path, *undone, *push.paths]), check.evidence, check.line)
    fixes = (place for place in cited if place.path in undone or _is_fresh(place, push.fresh))
    fix = next((place for place in fixes if _could_fix(place, claims)), None)
    now = locator.find(check.evidence, check.path or finding.path, check.line)

    def settled(claim: Claim) -> Claim:
        # Code that nobody touched is not fixed on a model's word: the change that fixed it must be cited.
        if check.status == "resolved" and (fix or claim.awaiting == "judgement"):
            closed_by = fix and locator.cite(fix.path, fix.code)
            due = claim.after(ClaimEvent.CONTEXT_CHANGED)
            return due.after(ClaimEvent.FIXED, detail=check.reason, citation=closed_by)
        if now and not claim.placed:
            claim = at(claim, now).but(tie="code" if now.changed else "unknown", suggestion=None)
        return claim.after(ClaimEvent.STANDS, regressed=claim.tracking.regressed or check.status == "regressed")

    return with_members(finding, (settled(c) if c in claims else c for c in finding.members))


def _could_fix(place: Place, claims: Sequence[Claim]) -> bool:
    """Faulted code that was left alone is not its own fix, and a comment fixes only a comment."""
    itself = any(claim.awaiting != "judgement" and squeezed(place.code) in squeezed(claim.evidence) for claim in claims)
    return not itself and (not is_comment(place.code) or all(is_comment(claim.evidence) for claim in claims))


def _is_fresh(place: Place, fresh: Sequence[Passage]) -> bool:
    kind = "-" if place.side == "base" else "+"
    lines = (line for passage in fresh if passage.file.path == place.path for line in passage.lines)
    return any(x.kind == kind and place.line <= (x.old if kind == "-" else x.new) <= place.end_line for x in lines)
