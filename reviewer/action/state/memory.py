"""What earlier runs left behind, and how it joins what this run found."""

from collections.abc import Iterable

from reviewer.action.state.codec import Unreadable
from reviewer.action.state.conversation import Conversation
from reviewer.action.state.model import PullState
from reviewer.action.state.storage import ledgers, load
from reviewer.consensus.checklist import finding_from, with_members
from reviewer.domain.findings import Finding
from reviewer.domain.result import Result


def recall(talk: Conversation, fallback: PullState | None = None) -> PullState:
    """The stored ledger, with whatever reached a finding's own comment and not the ledger."""
    ledger, *others = list(ledgers(talk)) or [fallback or PullState()]
    for other in others:
        ledger = _adopt(ledger, other.result.findings if other.result else ())
    known = {*ledger.traced, *(ledger.trace(finding).standing for finding in ledger.findings.values())}
    lost = [trace for trace in talk.traces.values() if trace.members and trace.standing not in known]
    sightings = {trace.id: trace.sighting for trace in lost if trace.sighting}
    ledger = ledger.but(sightings=sightings | ledger.sightings)
    return _adopt(ledger, [finding_from(trace.members, trace.id) for trace in lost])


def loss(talk: Conversation) -> str:
    """A sentence on why the stored state cannot be used, if there should be one and it cannot."""
    if not talk.summaries and not talk.traces:
        return ""
    try:
        if talk.summaries:
            load(talk.summaries[0], talk)
            return ""
        why = "is missing"
    except Unreadable as error:
        why = str(error)
    return f"The stored state {why}, so this is a full review. Earlier findings were rebuilt from their comments."


def reconcile(start: Result | None, ours: Result, theirs: Result | None) -> Result:
    """Ours, with what other runs have stored since it set out from `start`. In doubt, a claim stays open."""
    before = _by_id(start)
    findings = _by_id(ours)
    for other in theirs.findings if theirs else ():
        mine, was = findings.get(other.id), before.get(other.id)
        if was and was.members == other.members:
            continue
        if mine is None or (was and was.members == mine.members):
            findings[other.id] = other
        elif extra := [claim for claim in other.members if claim.is_open and claim not in mine.members]:
            findings[other.id] = with_members(mine, (*mine.members, *extra))
    return ours.but(findings=tuple(findings.values()))


def _by_id(result: Result | None) -> dict[str, Finding]:
    return {finding.id: finding for finding in result.findings} if result else {}


def _adopt(ledger: PullState, findings: Iterable[Finding]) -> PullState:
    if not (found := tuple(findings)):
        return ledger
    return ledger.but(result=reconcile(None, ledger.result or Result(), Result(findings=found)))
