"""Which of a review's claims state one problem."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from reviewer.consensus.merge import Cluster, Remark, merge
from reviewer.domain.findings import Claim


def clusters(claims: Sequence[Claim]) -> list[Cluster]:
    """Puts every claim in exactly one cluster, by its wording where it stands and where its cause does."""
    found = merge([_remark(claim, claim) for claim in claims])
    home = {member: cluster for cluster in found for member in cluster.members}
    for one, other in (*_same_title(claims), *_alike_at_the_cause(claims)):
        if home[one] is not home[other]:
            joined = Cluster(home[one].members + home[other].members, home[one].lead)
            home.update(dict.fromkeys(joined.members, joined))
    return list({id(cluster): cluster for cluster in (home[each.lead] for each in found)}.values())


def title_key(title: str) -> str:
    """The same for titles that differ only in case, spacing or a full stop."""
    return " ".join(title.casefold().rstrip(".").split())


def _remark(claim: Claim, spot: Claim) -> Remark:
    voice, text = f"{claim.role} {claim.provider or ''}", f"{claim.title}\n{claim.body}\n{claim.topic}"
    return Remark(voice, text.strip(), spot.path, spot.line if spot.placed else None, spot.end_line, claim.severity)


def _same_title(claims: Sequence[Claim]) -> Iterator[tuple[int, int]]:
    """Pairs that quote the same lines under one title, however their bodies and causes differ."""
    alike = defaultdict(list)
    for index, claim in enumerate(claims):
        if claim.placed and claim.source == "model":
            alike[claim.path, claim.side, title_key(claim.title)].append(index)
    for indexes in alike.values():
        in_order = sorted(indexes, key=lambda index: claims[index].line)
        yield from ((a, b) for a, b in pairwise(in_order) if claims[b].line <= claims[a].end_line)


def _alike_at_the_cause(claims: Sequence[Claim]) -> Iterable[tuple[int, int]]:
    """Pairs that match once a claim is moved to its cause.

    One reviewer may fault a changed line and another the caller that it breaks.
    """
    changed = [claim for claim in claims if claim.tie == "code" and claim.source == "model"]
    causes = {
        index: cause
        for index, claim in enumerate(claims)
        if claim.tie == "cause" and (cause := next((c for c in changed if claim.caused_by in c.evidence), None))
    }
    remarks = [_remark(claim, causes.get(index, claim)) for index, claim in enumerate(claims)] if causes else []
    return [
        (member, cluster.lead) if member not in causes else (cluster.lead, member)
        for cluster in merge(remarks)
        for member in cluster.members
        if member in causes or cluster.lead in causes
    ]
