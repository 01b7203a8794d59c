"""Asks whether each finding whose code has changed is still there. It raises nothing new."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from reviewer.consensus.checklist import with_members
from reviewer.context import exhibits
from reviewer.context.regions import Region
from reviewer.context.rules import TeamRule
from reviewer.domain.findings import RANK, Claim, Finding
from reviewer.domain.paths import is_docs, is_test
from reviewer.domain.plural import counted
from reviewer.domain.ranges import merged_ranges
from reviewer.domain.rule_files import is_rules
from reviewer.llm.answers import Unusable
from reviewer.llm.session import Unanswered
from reviewer.panel.answers import Check, Checks
from reviewer.panel.open_change import OpenChange
from reviewer.panel.team_rules import appealed_to, claims_a_rule, covering, is_critical, is_prose, ruled_out
from reviewer.planning.chunks import Chunk
from reviewer.planning.passages import Passage
from reviewer.tracking.follow import Tracker, verifiable
from reviewer.tracking.verdicts import Verification, verified

BATCH = 8
REACH = 60
"""Lines shown each way from a quote in a long definition. Of other code, twice that from its start."""
RELATED_LINES = 200
"""For each claim, of the definitions that call its code or that it calls."""
MOST_RESTORED = 3

Stretch = tuple[str, int, int]


class Verified(NamedTuple):
    findings: list[Finding]
    """All the earlier ones."""
    failed: bool
    """A call got no answer."""


async def verify(tracker: Tracker, opened: OpenChange) -> Verified:
    by_author: dict[str, list[Finding]] = defaultdict(list)
    for finding in tracker.to_verify:
        if not opened.hidden(finding.path):
            gravest = max(verifiable(finding), key=lambda claim: RANK[claim.severity])
            by_author[gravest.provider or ""].append(finding)
    batches = await asyncio.gather(
        *(
            _verify(findings[n : n + BATCH], author, tracker, opened)
            for author, findings in by_author.items()
            for n in range(0, len(findings), BATCH)
        )
    )
    checked = {finding.id: finding for batch in batches for finding in batch or ()}
    return Verified([checked.get(finding.id, finding) for finding in tracker.findings], None in batches)


async def _verify(findings: list[Finding], author: str, tracker: Tracker, opened: OpenChange) -> list[Finding] | None:
    """The findings after the answer, or None if none came."""
    opened.progress(f"verifying {counted(len(findings), 'open finding')}")
    claims = [claim for finding in findings for claim in verifiable(finding)]
    stretches = [stretch for claim in claims for stretch in _bearing_on(claim, tracker)]
    stretches += _restored(tracker)
    rules = {finding.id: covering(finding, opened) for finding in findings}
    shown = [rule for each in rules.values() for rule in each]
    question = opened.question(
        "verify",
        Checks,
        _listed(stretches, opened),
        **_changes(claims, {path for path, _, _ in stretches}, tracker, opened.config.chunk_tokens),
        rules_of_the_team=exhibits.citable_rules(shown),
        checklist="\n\n".join(_entry(finding, tracker) for finding in findings),
    )
    checks: dict[str, Check] = {}
    try:
        # Its author goes first: no other provider outvotes a critical.
        _, answer = await opened.session.ask_any(opened.session.providers(first=[author]), question, Checks)
        checks = {check.id.strip(): check for check in answer.checks}
    except Unanswered as error:
        ids = ", ".join(finding.id for finding in findings)
        opened.note_failure(f"The verification of {ids} did not run, so each stays open", error)
        if not isinstance(error, Unusable):
            return None

    def checked(claim: Claim, finding: Finding) -> Claim:
        if (check := checks.get(finding.id)) is None:
            return verified(claim, None, tracker)
        if check.status == "resolved" and _rests_on_a_rule(check, finding, shown, opened):
            # That is no fix. A critical is left to the challenge, which asks its reporter.
            rule = None if is_critical(finding) else appealed_to(check, rules[finding.id], opened)
            return ruled_out(claim, rule, check.reason) if rule else verified(claim, Verification("open"), tracker)
        return verified(
            claim, Verification(check.status, check.reason, check.path, check.line, check.evidence), tracker
        )

    return [with_members(f, (checked(c, f) if c in claims else c for c in f.members)) for f in findings]


def _rests_on_a_rule(check: Check, finding: Finding, rules: Sequence[TeamRule], opened: OpenChange) -> bool:
    """Whether it appeals to a rule, in force or not. A quote of real code is none, even if a rule prescribes it."""
    place = None if claims_a_rule(check) else opened.locator.find(check.evidence, check.path, check.line)
    if place and (place.path == finding.path or not is_prose(place.path)):
        return False
    in_a_rule_file = place is not None and is_rules(place.path)
    return claims_a_rule(check) or in_a_rule_file or appealed_to(check, rules, opened) is not None


def _bearing_on(claim: Claim, tracker: Tracker) -> Iterator[Stretch]:
    """Its own code, its cause, what once closed it, and the related definitions: first those that have changed."""
    head, then, citation = tracker.head, claim.tracking.judged, claim.tracking.citation
    bearing = tracker.evidence.bearing(claim, head.place_of(claim))
    yield from _stretches(bearing.own, bearing.place.head_line if bearing.place else claim.line)
    yield from _stretches(bearing.around_cause, bearing.cause.head_line if bearing.cause else 0)
    if citation:
        within = (region for name in citation.within or () for region in head.last_seen(citation.path, name))
        yield from _stretches(head.cited_regions(citation) or within)
    known, spare = (then.related or ()) if then else (), RELATED_LINES
    for path, start, end in _stretches(sorted(bearing.related or (), key=lambda region: region.digest in known)):
        if spare > 0:
            spare -= end - start + 1
            yield path, start, end


def _restored(tracker: Tracker) -> list[Stretch]:
    """The start of each file in which a change was undone. That can bring a guard back, and no diff shows it."""
    head, push = tracker.head, tracker.evidence.push
    paths = (path for path in head.locator.subject.head.paths() if push.took_back_from(path)) if push.taken_back else ()
    code = [path for path in paths if not is_docs(path) and not is_test(path) and head.locator.lines(path)]
    return [(path, 1, RELATED_LINES) for path in code[:MOST_RESTORED]]


def _stretches(regions: Iterable[Region], line: int = 0) -> Iterator[Stretch]:
    for region in regions:
        if region.lines:
            first, last = region.lines[0], region.lines[-1]
            start = max(first, min(line, last) - REACH)
            yield region.path, start, min(last, start + 2 * REACH)


def _listed(stretches: Sequence[Stretch], opened: OpenChange) -> str:
    return "\n".join(
        exhibits.listing(path, start, opened.locator.lines(path)[start - 1 : end], "as it is now")
        for path in dict.fromkeys(path for path, _, _ in stretches)
        for start, end in merged_ranges((start, end) for each, start, end in stretches if each == path)
    )


def _changes(claims: Sequence[Claim], paths: set[str], tracker: Tracker, tokens: int) -> dict[str, str]:
    """The diff of this push. The fix for a claim that was closed before may be older, so then the rest follows."""
    push, head = tracker.evidence.push, tracker.head
    notes = [f"Part of the change to {exhibits.label(p)} was undone." for p in sorted(paths) if push.took_back_from(p)]
    if any(
        claim.tracking.judged and claim.tracking.judged.merge_base != head.change.merge_base_sha for claim in claims
    ):
        notes.append("The base branch was merged in, so the code may have changed outside this diff.")
    fresh = _most_relevant(push.fresh, paths, tokens)
    sections = {"new_in_this_push": "\n".join([*notes, exhibits.diff(fresh.files)])}
    if any(claim.tracking.rests_on for claim in claims) and fresh.tokens < tokens:
        older = [passage for passage in head.passages if passage.id not in push.ids]
        if rest := exhibits.diff(_most_relevant(older, paths, tokens - fresh.tokens).files):
            sections["rest_of_the_change"] = rest
    return sections


def _most_relevant(passages: Sequence[Passage], paths: set[str], tokens: int) -> Chunk:
    kept: list[Passage] = []
    for passage in sorted(passages, key=lambda passage: passage.file.path not in paths):
        if (tokens := tokens - Chunk((passage,)).tokens) < 0 and kept:
            break
        kept.append(passage)
    return Chunk(tuple(kept))


def _entry(finding: Finding, tracker: Tracker) -> str:
    claims = verifiable(finding)
    pairs = [(tracker.evidence.basis(claim), claim.tracking.judged) for claim in claims]
    edited = any(not now.quote or (then and (now.quote, now.cause) != (then.quote, then.cause)) for now, then in pairs)
    state = "has changed" if edited else "is unchanged"
    return f"id {finding.id} (the code that it quotes {state})\n{exhibits.statements(claims)}"
