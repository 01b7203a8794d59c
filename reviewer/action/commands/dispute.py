"""`/reviewer dispute`: the review carries on with one more challenge, and the reply says how that went."""

from reviewer.action.commands.issued import who_can_dismiss
from reviewer.action.commands.parse import Dispute
from reviewer.action.commands.replies import Responder
from reviewer.action.run import ActionRun
from reviewer.action.state.model import PullState
from reviewer.domain.findings import RANK, Finding, Hearing, HearingOutcome, is_disputable
from reviewer.domain.options import DisputeRequest
from reviewer.report import entries

MOST_IN_FULL = 5
MOST_FAILURES = 20
"""A dispute that fails is not used up, but it may have cost money."""
OUTCOMES: dict[HearingOutcome, str] = {
    "refuted": "The code refutes it.",
    "ruled_out": "The team allows it.",
    "stands": "Nothing in the code rules it out.",
    "overrated": "The challenger thinks it is rated too high. A high becomes medium only if the editor agrees.",
    "unproven": "The challenger agreed with you, but showed no code or rule in force that rules it out.",
    "maintained": "The challenger agreed with you, but the model that reported this critical did not withdraw it.",
}
NOT_HEARD = (
    "Either no model answered (the summary's receipt says why), or the file is under `never_send`. "
    "The dispute is not used up: run this job again, or repeat the command."
)


def dispute(run: ActionRun, respond: Responder, state: PullState, disputed: Dispute) -> None:
    issued, page = respond.issued, respond.page
    if len(respond.conversation.answers("unanswered") - {issued.key}) >= MOST_FAILURES:
        respond.refuse(f"{MOST_FAILURES} commands have failed on this pull request, so no more disputes are heard")
        return
    ids = state.still_open(disputed.findings)
    request = DisputeRequest(ids, disputed.argument, issued.key, issued.by, issued.comment.html_url)
    respond.acknowledge("eyes")
    run.review_again(page, state, respond.conversation, request)
    if run.superseded or run.published is None:
        respond.reply("unanswered", "Not judged: the pull request moved on. Repeat the command after its review.")
        return
    findings, blob_url = run.published.result.findings, run.runner.blob_url(page.pull.head.sha)
    heard = [(finding, each) for finding in findings for each in finding.disputes if each.command == issued.key]
    parts = [_outcome(finding, hearing, blob_url) for finding, hearing in heard[:MOST_IN_FULL]]
    if rest := heard[MOST_IN_FULL:]:
        parts.append(", ".join(f"{entries.name(each.id)} {_state(each)}" for each, _ in rest[:200]) + ".")
    if unheard := [each for each in findings if each.id in disputed.findings and is_disputable(each)]:
        parts.append(f"Not judged: {', '.join(entries.name(each.id) for each in unheard[:200])}. {NOT_HEARD}")
    standing = [each for each in findings if each.id in ids and each.is_open and each not in unheard]
    if standing and not heard and not unheard:
        parts.append("This dispute does not count, because another was judged first.")
    if standing:
        parts.append(f"A finding gets one dispute until its code changes. {who_can_dismiss(standing)}.")
    respond.reply("unanswered" if unheard else "answered", "\n\n".join(parts) or "It is no longer open.")


def _state(finding: Finding) -> str:
    if not finding.is_open:
        return "is closed"
    was_lowered = any(RANK[claim.severity] < RANK[claim.reported_severity] for claim in finding.members)
    return f"stands as {finding.severity}, and does not block" if was_lowered and not finding.blocking else "stands"


def _outcome(finding: Finding, hearing: Hearing, blob_url: str) -> str:
    checked = [
        f"{entries.place(finding, blob_url)} with its callers and callees",
        *map(entries.name, hearing.looked_up),
    ]
    lines = [
        f"**{entries.name(finding.id)} {_state(finding)}.** {OUTCOMES[hearing.outcome]}",
        f"{entries.name(hearing.provider)} checked your argument against {', '.join(checked)}.",
        entries.sentence(hearing.reason),
    ]
    if hearing.outcome in ("refuted", "ruled_out"):
        where = entries.lines(hearing.path, hearing.line, hearing.line, blob_url) if hearing.path else ""
        lines.append(f"Closed by {' and '.join(filter(None, [entries.sentence(hearing.rule), where]))}.")
        lines += ["An analyzer or tool reports it too, which no model can lift."] if finding.is_open else []
    return "\n\n".join(filter(None, lines))
