"""What earlier runs left behind, and how it joins what this run found."""

from collections.abc import Iterable

from reviewer.action.state.conversation import Conversation
from reviewer.action.state.markers import Unreadable
from reviewer.action.state.model import PullState
from reviewer.action.state.storage import load, stored_states
from reviewer.consensus.checklist import finding_from, with_members
from reviewer.domain.findings import Finding
from reviewer.domain.result import Result


def recall(conversation: Conversation, fallback: PullState | None = None) -> PullState:
    """The stored state, with whatever reached a finding's own comment and not the summary."""
    state, *others = list(stored_states(conversation)) or [fallback or PullState()]
    for other in others:
        state = _adopt(state, other.result.findings if other.result else ())
    known = {*state.traced, *(state.trace(finding).standing for finding in state.findings.values())}
    lost = [trace for trace in conversation.traces.values() if trace.members and trace.standing not in known]
    sightings = {trace.id: trace.sighting for trace in lost if trace.sighting}
    state = state.but(sightings=sightings | state.sightings)
    return _adopt(state, [finding_from(trace.members, trace.id) for trace in lost])


def loss(conversation: Conversation) -> str:
    """A sentence on why the stored state cannot be used, if there should be one and it cannot."""
    if not conversation.summaries and not conversation.traces:
        return ""
    try:
        if conversation.summaries:
            load(conversation.summaries[0], conversation)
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


def _adopt(state: PullState, findings: Iterable[Finding]) -> PullState:
    if not (found := tuple(findings)):
        return state
    return state.but(result=reconcile(None, state.result or Result(), Result(findings=found)))
