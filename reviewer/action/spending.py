"""What a pull request has cost, job by job. Each job has its own entry, so none is counted twice.

A review stores its charge with its result, and an answer carries its own in a hidden line.
"""

from collections.abc import Mapping
from contextlib import suppress

from reviewer.action.state import storage
from reviewer.action.state.conversation import Conversation, PullPage
from reviewer.action.state.markers import Markers, Unreadable, decode, encode
from reviewer.domain.result import Charge, Result, Usage

Charges = Mapping[str, Charge]


def charges_of(stored: Result | None, conversation: Conversation) -> dict[str, Charge]:
    """Those of the stored result, and of the answers that were given since."""
    charges = dict(stored.charges) if stored else {}
    if stored and stored.total_usage.calls and not charges:
        total = stored.total_usage
        charges["earlier"] = Charge(usage=total, dollars=0 if total.cost_usd == "unknown" else total.cost_usd)
    posts = (*conversation.comments, *conversation.line_comments)
    for reply, _ in (*conversation.own(posts, "explained"), *conversation.own(posts, "unanswered")):
        above_its_marker = reply.body.rstrip().rpartition("\n")[0]
        job, _, payload = (conversation.markers.closing(above_its_marker, "state") or "").partition(" ")
        with suppress(Unreadable):
            charges[job] = decode(payload, Charge)
    return charges


def charged(result: Result, charges: Charges) -> Result:
    return result.but(charges=charges, total_usage=sum((charge.usage for charge in charges.values()), Usage()))


def hidden_lines(markers: Markers, charges: Charges) -> str:
    """What to put at the end of an answer's text."""
    return "".join(f"\n\n{markers.line('state', f'{job} {encode(charge)}')}" for job, charge in charges.items())


def store_charges(page: PullPage, charges: Charges) -> None:
    """Adds them to the stored result and changes nothing else, for a job that posts neither a review nor an answer."""
    conversation = page.with_comments(page.blank())
    states = list(storage.stored_states(conversation))
    if len(conversation.summaries) == len(states) == 1 and (result := states[0].result):
        state = states[0].but(result=charged(result, {**charges_of(result, conversation), **charges}))
        text = conversation.summaries[0].body.rstrip().partition("\n")[2].rpartition("\n")[0].removesuffix("\n")
        storage.store(page, conversation, storage.lay_out(state, page.markers, lambda limit: text))
