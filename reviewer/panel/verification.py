"""After a push: is each open finding still there? It looks at the checklist only, and raises nothing new."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from reviewer.config import Config
from reviewer.consensus.checklist import with_members
from reviewer.consensus.fingerprint import squeezed
from reviewer.consensus.follow import Followed, verifiable
from reviewer.consensus.grounding import at
from reviewer.consensus.locator import Place
from reviewer.consensus.quotes import is_comment
from reviewer.findings import RANK, Claim, Finding
from reviewer.panel import exhibits
from reviewer.panel.answers import Check, Checks
from reviewer.panel.bench import Bench
from reviewer.panel.session import Stopped, Unanswered
from reviewer.planning.chunks import Chunk
from reviewer.planning.passages import Passage

BATCH = 8
REACH = 15


@dataclass(frozen=True)
class Verified:
    findings: tuple[Finding, ...]
    unverified: tuple[str, ...]
    """Those that no provider could be reached about, which the next run tries again."""


async def verify(followed: Followed, bench: Bench, config: Config) -> Verified:
    by_author: dict[str, list[Finding]] = defaultdict(list)
    for finding in followed.findings:
        if finding.id in followed.to_verify and not bench.hidden(finding.path):
            gravest = max(verifiable(finding), key=lambda claim: RANK[claim.severity])
            by_author[gravest.provider or ""].append(finding)
    batches = await asyncio.gather(
        *(
            _verify(findings[n : n + BATCH], author, followed.fresh, bench, config)
            for author, findings in by_author.items()
            for n in range(0, len(findings), BATCH)
        )
    )
    checked = {finding.id: finding for batch in batches for finding in batch.findings}
    findings = tuple(checked.get(finding.id, finding) for finding in followed.findings)
    return Verified(findings, tuple(id for batch in batches for id in batch.unverified))


async def _verify(
    findings: list[Finding], author: str, fresh: Sequence[Passage], bench: Bench, config: Config
) -> Verified:
    bench.progress(f"verifying {len(findings)} open findings")
    claims = [claim for finding in findings for claim in verifiable(finding)]
    shown = _most_relevant(fresh, {claim.path for claim in claims}, config.chunk_tokens)
    question = bench.question(
        "verify",
        Checks,
        bench.records.around(claims, REACH),
        new_in_this_push=exhibits.diff(shown.files) or "Nothing; part of the change was taken back.",
        checklist="\n\n".join(map(_entry, findings)),
    )
    ids = tuple(finding.id for finding in findings)
    try:
        # Its author goes first: no other provider outvotes a critical.
        _, answer = await bench.ask_any(bench.session.providers(first=[author]), question, Checks)
    except Unanswered as error:
        bench.note_failure(f"The verification of {', '.join(ids)} did not run, so each stays open", error)
        unreached = isinstance(error, Stopped) or error.kind in ("unavailable", "rejected")
        return Verified((), ids if unreached else ())
    checks = {check.id.strip(): check for check in answer.checks}
    return Verified(tuple(_checked(f, checks[f.id], fresh, bench) for f in findings if f.id in checks), ())


def _most_relevant(fresh: Sequence[Passage], paths: set[str], tokens: int) -> Chunk:
    kept: list[Passage] = []
    for passage in sorted(fresh, key=lambda passage: passage.file.path not in paths):
        if (tokens := tokens - Chunk((passage,)).tokens) < 0 and kept:
            break
        kept.append(passage)
    return Chunk(tuple(kept))


def _entry(finding: Finding) -> str:
    claims = verifiable(finding)
    state = "is unchanged" if all(claim.placed for claim in claims) else "has changed"
    return f"id {finding.id} (the code that it quotes {state})\n{exhibits.statements(claims)}"


def _checked(finding: Finding, check: Check, fresh: Sequence[Passage], bench: Bench) -> Finding:
    claims = verifiable(finding)
    paths = dict.fromkeys(passage.file.path for passage in fresh)
    cited = bench.locator.occurrences(paths, check.evidence)
    fix = next((place for place in cited if _is_fresh(place, fresh) and _could_fix(place, claims)), None)
    # Code that nobody touched is not fixed on a model's word: the change that fixed it must be cited.
    if check.status == "resolved" and (fix or not all(claim.placed for claim in claims)):
        closed = {"status": "resolved", "reason": check.reason or "Fixed.", "fixed_by": fix.code if fix else ""}
        return with_members(finding, (claim.but(**closed) if claim in claims else claim for claim in finding.members))
    now = bench.locator.find(check.evidence, check.path or finding.path, check.line)

    def still_open(claim: Claim) -> Claim:
        if now and not claim.placed:
            claim = at(claim, now).but(tie="code" if now.changed else "unknown", suggestion=None)
        return claim.but(status="regressed") if check.status == "regressed" else claim

    return with_members(finding, (still_open(claim) if claim in claims else claim for claim in finding.members))


def _could_fix(place: Place, claims: Sequence[Claim]) -> bool:
    """The faulted code is not its own fix, and a comment fixes only a comment."""
    itself = any(claim.placed and squeezed(place.code) in squeezed(claim.evidence) for claim in claims)
    return not itself and (not is_comment(place.code) or all(is_comment(claim.evidence) for claim in claims))


def _is_fresh(place: Place, fresh: Sequence[Passage]) -> bool:
    kind = "-" if place.side == "base" else "+"
    lines = (line for passage in fresh if passage.file.path == place.path for line in passage.lines)
    return any(x.kind == kind and place.line <= (x.old if kind == "-" else x.new) <= place.end_line for x in lines)
