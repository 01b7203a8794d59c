"""Fits a finding's trace into a comment, giving up last what the gate needs to follow it."""

from collections.abc import Sequence

from reviewer.action.state.codec import encode
from reviewer.action.state.model import Trace, Traces
from reviewer.domain.findings import RANK, Claim

TRACE_LIMIT = 30_000
EXCERPT = 1000


def packed(trace: Trace) -> str:
    return encode(_fitted(trace))


def packed_together(traces: Sequence[Trace], limit: int) -> str:
    """As many as fit, from the first. The next run carries the rest."""
    kept = [_fitted(trace) for trace in traces]
    while len(payload := encode(Traces(traces=tuple(kept)))) > limit:
        del kept[len(kept) * 3 // 4 :]
    return payload


def _fitted(trace: Trace) -> Trace:
    if len(encode(trace)) <= TRACE_LIMIT:
        return trace
    members = [_without_prose(claim) for claim in sorted(trace.members, key=_weight, reverse=True)]
    while members:
        if len(encode(shorter := trace.but(members=tuple(members)))) <= TRACE_LIMIT:
            return shorter
        heaviest, members = members[0], members[: len(members) // 2]
    # Part of a quotation cannot be followed, so the claim counts as unplaced: it blocks until it is verified.
    excerpts = {name: text[:EXCERPT] for name, text in heaviest if isinstance(text, str)}
    return trace.but(members=(heaviest.but(**excerpts).but(placed=False),))


def _without_prose(claim: Claim) -> Claim:
    return claim.but(body=claim.body[:EXCERPT], suggestion=None, suggestion_applies=False)


def _weight(claim: Claim) -> tuple[object, ...]:
    return (
        claim.is_open,
        claim.scope == "in-diff",
        claim.is_trusted,
        claim.category != "complexity",
        RANK[claim.severity],
    )
