"""Line comments: posting each finding once, and keeping its comment true as the finding closes or returns."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from reviewer.action.publish.anchors import Anchor, Patches
from reviewer.action.state.conversation import Conversation
from reviewer.action.state.markers import BODY_LIMIT
from reviewer.action.state.model import PullState
from reviewer.action.state.page import PullPage
from reviewer.action.state.traces import packed, packed_together
from reviewer.domain.findings import OPEN, Finding
from reviewer.domain.result import Result
from reviewer.github.api import GitHubError, Refused
from reviewer.github.threads import set_resolved
from reviewer.report.escaping import code_span
from reviewer.report.markdown import inline_comment
from reviewer.report.placement import inline_findings

BANNER_END = " <!-- banner -->\n\n"


def post_new(page: PullPage, talk: Conversation, ledger: PullState, result: Result) -> tuple[Conversation, set[str]]:
    """Posts at most one review. Returns the conversation after it, and the findings that were offered a comment."""
    wanted = [
        finding
        for finding in inline_findings(result)
        if finding.id not in talk.threads
        and (finding.id not in ledger.placed or (finding.blocking and ledger.placed[finding.id] == "folded"))
    ]
    patches = Patches(page.client.files(page.pull.number) if wanted else ())
    anchored = [(finding, anchor) for finding in wanted if (anchor := patches.anchor(finding))]
    untraced = [f for f in result.findings if f.blocking and f.is_open and f.id not in talk.traces]
    offered = {finding.id for finding, _ in anchored}
    try:
        talk = _review(page, talk, ledger, anchored, [finding for finding in untraced if finding.id not in offered])
    except Refused as refusal:
        if refusal.status != 422:
            raise
        # GitHub does not say which anchor it disliked, so all of them are left to the summary.
        with suppress(Refused):
            talk = _review(page, talk, ledger, [], untraced if anchored else [])
    return talk, offered


def bring_up_to_date(page: PullPage, talk: Conversation, ledger: PullState, result: Result) -> tuple[str, ...]:
    """Returns the findings whose threads are still to be resolved or reopened."""
    findings = {finding.id: finding for finding in result.findings}
    stale = []
    for comment, was in talk.posted:
        if comment.id != talk.threads[was.id].id:
            # Two runs posted it at once; both keep the older.
            page.client.delete(comment)
        elif (finding := findings.get(was.id)) and was.standing != ledger.trace(finding).standing:
            stale.append((comment, finding, was))
    flipped = {*ledger.threads_due, *(f.id for _, f, was in stale if f.is_open != (was.status in OPEN))}
    due = _flip(page, talk, [f for f in result.findings if f.id in flipped and f.id in talk.threads])
    for comment, finding, _ in stale:
        text = comment.body.rstrip().rpartition("\n")[0].rstrip().split(BANNER_END, 1)[-1]
        banner = _banner(finding, page.pull.head.sha)
        page.client.edit(comment, _marked(page, f"{banner}{BANNER_END}{text}" if banner else text, finding, ledger))
    return due


def _flip(page: PullPage, talk: Conversation, findings: Sequence[Finding]) -> tuple[str, ...]:
    """Returns those that are worth another try."""
    try:
        if findings:
            set_resolved(page.client, page.pull.number, {talk.threads[f.id].id: not f.is_open for f in findings})
    except Refused:
        # This takes GraphQL and `contents: write`, which the Action can do without.
        return ()
    except GitHubError:
        return tuple(finding.id for finding in findings)
    return ()


def _review(
    page: PullPage,
    talk: Conversation,
    ledger: PullState,
    anchored: Sequence[tuple[Finding, Anchor]],
    unanchored: Sequence[Finding],
) -> Conversation:
    """Blockers also leave their traces in the review's body, which nobody can delete."""
    if not anchored and not unanchored:
        return talk
    blockers = [*unanchored, *(finding for finding, _ in anchored if finding.blocking)]
    payload = packed_together([ledger.trace(finding) for finding in blockers], BODY_LIMIT - 1000)
    name, sha = code_span(page.markers.status_name), page.pull.head.sha[:7]
    where = "The verdict is" if not unanchored else "The verdict, and findings that fit no line of the diff, are"
    body = f"{name} reviewed {sha}. {where} in the summary comment.\n\n{page.markers.line('review', payload)}"

    def reread() -> Conversation:
        return page.with_line_comments(talk) if anchored else page.with_reviews(talk)

    def arrived() -> bool:
        now = reread()
        return all(finding.id in now.threads for finding, _ in anchored) if anchored else blockers[0].id in now.traces

    page.client.add_review(page.pull, body, list(_comments(page, ledger, anchored)), arrived)
    return reread()


def _comments(
    page: PullPage, ledger: PullState, anchored: Sequence[tuple[Finding, Anchor]]
) -> Iterator[Mapping[str, object]]:
    for finding, anchor in anchored:
        text = inline_comment(finding, suggest=anchor.fits(finding))
        yield anchor.fields() | {"body": _marked(page, text, finding, ledger)}


def _marked(page: PullPage, text: str, finding: Finding, ledger: PullState) -> str:
    marker = page.markers.line("finding", packed(ledger.trace(finding)))
    return f"{text[: BODY_LIMIT - len(marker) - 2]}\n\n{marker}"


def _banner(finding: Finding, head_sha: str) -> str:
    if finding.is_open:
        return ""
    if finding.status == "resolved":
        return f"✅ **Fixed** in {head_sha[:7]}."
    return f"**{'Dismissed' if finding.status == 'dismissed' else 'Withdrawn'}.** The summary records why."
