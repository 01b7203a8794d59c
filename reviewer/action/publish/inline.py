"""Line comments: where GitHub accepts one, posting each once, and updating it as its finding closes or returns."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from reviewer.action.state.conversation import Conversation, PullPage
from reviewer.action.state.markers import BODY_LIMIT, above_last_line
from reviewer.action.state.model import PullState, Trace
from reviewer.action.state.storage import packed, packed_together
from reviewer.domain.findings import Finding
from reviewer.domain.plural import first_few
from reviewer.domain.result import Result
from reviewer.github.api import GitHubError, Refused
from reviewer.github.payloads import ChangedFile
from reviewer.report import entries
from reviewer.report.escaping import code_span
from reviewer.report.markdown import inline_comment
from reviewer.report.outline import FindingGroup, line_comments

HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


@dataclass(frozen=True)
class Anchor:
    path: str
    side: Literal["LEFT", "RIGHT"]
    first: int
    last: int

    def fits(self, finding: Finding) -> bool:
        """Whether the anchored lines are exactly the finding's, as they must be for a suggestion to replace them."""
        return (self.side, self.first, self.last) == ("RIGHT", finding.line, finding.end_line)

    def fields(self) -> dict[str, object]:
        start = {"start_line": self.first, "start_side": self.side} if self.first < self.last else {}
        return {"path": self.path, "line": self.last, "side": self.side, **start}


class Patches:
    def __init__(self, files: Iterable[ChangedFile]) -> None:
        self._files = {file.filename: file for file in files}
        self._renamed = {file.previous_filename: file for file in self._files.values()}

    def anchor(self, finding: Finding) -> Anchor | None:
        """As much of the finding as lies in one hunk: a range that crosses hunks would fail the whole review."""
        removed = finding.side == "base"
        file = self._files.get(finding.path) or (self._renamed.get(finding.path) if removed else None)
        if file is None or not finding.placed:
            return None
        for hunk in HUNK.finditer(file.patch):
            start, count = hunk.group(1, 2) if removed else hunk.group(3, 4)
            first = max(finding.line, int(start))
            last = min(finding.end_line, int(start) + int(count or 1) - 1)
            if first <= last:
                return Anchor(file.filename, "LEFT" if removed else "RIGHT", first, last)
        return None


BANNER_END = " <!-- banner -->\n\n"
PROGRESS_END = " <!-- progress -->\n\n"
MOST_PLACES = 20
FOLD, UNFOLD = "<details><summary>What was reported</summary>\n\n", "\n\n</details>"


def post_new(
    page: PullPage, conversation: Conversation, state: PullState, result: Result
) -> tuple[Conversation, set[str]]:
    """Posts at most one review. Returns the conversation after it, and the findings that were offered a comment."""
    wanted = [group for group in line_comments(result) if _needs_comment(group, conversation, state)]
    patches = Patches(page.client.files(page.pull.number) if wanted else ())
    anchored = [(group, anchor) for group in wanted if (anchor := patches.anchor(group.lead))]
    untraced = [f for f in result.findings if f.blocking and f.is_open and f.id not in conversation.traces]
    offered = {finding.id for group, _ in anchored for finding in group.findings}
    try:
        conversation = _review(
            page, conversation, state, anchored, [finding for finding in untraced if finding.id not in offered]
        )
    except Refused as refusal:
        if refusal.status != 422:
            raise
        # GitHub does not say which anchor it disliked, so all of them are left to the summary.
        with suppress(Refused):
            conversation = _review(page, conversation, state, [], untraced if anchored else [])
    return conversation, offered


def _needs_comment(group: FindingGroup, conversation: Conversation, state: PullState) -> bool:
    """Whether the group still needs a line comment.

    A finding that was once left to the summary gets a comment later only by coming to block.
    """
    placed = {state.placed.get(finding.id) for finding in group.findings}
    has_thread = any(finding.id in conversation.threads for finding in group.findings)
    return not has_thread and (placed == {None} or (group.blocking and "offered" not in placed))


def bring_up_to_date(page: PullPage, conversation: Conversation, state: PullState, result: Result) -> tuple[str, ...]:
    """Updates each line comment and thread to its finding's state.

    Returns the findings whose threads are still to do.
    """
    findings = {finding.id: finding for finding in result.findings}
    edits, to_resolve = [], {}
    replied_to = {comment.in_reply_to_id for comment in conversation.line_comments}
    for comment, old in conversation.posted:
        is_duplicate = all(conversation.threads[id].id != comment.id for id in old.ids)
        if is_duplicate and comment.id not in replied_to:
            # Two runs posted it at once; both keep the older. One with replies stays, as a dismissal may rest on it.
            page.client.delete(comment)
        elif old.id in findings:
            members = [findings[id] for id in old.ids if id in findings]
            closed = not any(member.is_open for member in members)
            closed_or_reopened = closed != (BANNER_END in comment.body)
            if closed_or_reopened or old.id in state.threads_due:
                to_resolve[comment.id] = old.id, closed
            trace = state.trace(members[0]).but(others=old.others)
            text = _updated_text(comment.body, members, page.pull.head.sha).rstrip()
            if text != above_last_line(comment.body) or old.standing != trace.standing:
                edits.append((comment, _marked(page, text, trace)))
    still_due = _set_resolved(page, to_resolve)
    for comment, body in edits:
        page.client.edit(comment, body)
    return still_due


def _updated_text(body: str, members: Sequence[Finding], head_sha: str) -> str:
    """A comment's text, changed only where it no longer tells which of its findings are open and whether they block."""
    posted, standing = _as_posted(body), [member for member in members if member.is_open]
    if not standing and BANNER_END in body:
        return above_last_line(body)
    if not standing:
        return f"{_banner(members, head_sha)}{BANNER_END}{FOLD}{posted}{UNFOLD}"
    text = inline_comment(standing[0], standing[1:], suggest=False)
    if len(standing) < len(members):
        return f"{_progress(members)}{PROGRESS_END}{text}"
    # The start of the heading gives the severity, and whether it blocks.
    return posted if PROGRESS_END not in body and posted.startswith(text.partition(":")[0] + ":") else text


def _progress(members: Sequence[Finding]) -> str:
    """For a group of which some findings have closed: which are fixed, which are open, and where."""
    places = defaultdict(list)
    for member in sorted(members, key=lambda member: member.is_open):
        closure = "Fixed" if member.status == "resolved" else member.status.capitalize()
        places["Still open" if member.is_open else closure].append(entries.place(member, "", 120))
    return " ".join(f"**{word}:** {first_few(named, MOST_PLACES)}." for word, named in places.items())


def _as_posted(body: str) -> str:
    """A finding's comment without its marker, and without the banner and fold that it got when it closed."""
    text = above_last_line(body).split(BANNER_END, 1)[-1].split(PROGRESS_END, 1)[-1]
    return text.removeprefix(FOLD).removesuffix(UNFOLD) if text.startswith(FOLD) else text


def _set_resolved(page: PullPage, wanted: Mapping[int, tuple[str, bool]]) -> tuple[str, ...]:
    """`wanted` gives, by comment, its finding and whether to resolve it. Returns the findings worth another try."""
    try:
        if wanted:
            page.client.set_resolved(page.pull.number, {comment: closed for comment, (_, closed) in wanted.items()})
    except Refused:
        # This takes GraphQL and `contents: write`, which the Action can do without.
        return ()
    except GitHubError:
        return tuple(dict.fromkeys(finding for finding, _ in wanted.values()))
    return ()


def _review(
    page: PullPage,
    conversation: Conversation,
    state: PullState,
    anchored: Sequence[tuple[FindingGroup, Anchor]],
    unanchored: Sequence[Finding],
) -> Conversation:
    """Posts the comments as one review.

    Blockers also leave their traces in the review's body, which nobody can delete.
    """
    if not anchored and not unanchored:
        return conversation
    blockers = [*unanchored, *(each for group, _ in anchored for each in group.findings if each.blocking)]
    payload = packed_together([state.trace(finding) for finding in blockers], BODY_LIMIT - 1000)
    name, sha = code_span(page.markers.status_name), page.pull.head.sha[:7]
    where = "The verdict is" if not unanchored else "The verdict, and findings that fit no line of the diff, are"
    body = f"{name} reviewed {sha}. {where} in the summary comment.\n\n{page.markers.line('review', payload)}"

    def reread() -> Conversation:
        return page.with_line_comments(conversation) if anchored else page.with_reviews(conversation)

    def arrived() -> bool:
        now = reread()
        return all(group.lead.id in now.threads for group, _ in anchored) if anchored else blockers[0].id in now.traces

    page.client.add_review(page.pull, body, list(_comments(page, state, anchored)), arrived)
    return reread()


def _comments(
    page: PullPage, state: PullState, anchored: Sequence[tuple[FindingGroup, Anchor]]
) -> Iterator[Mapping[str, object]]:
    for group, anchor in anchored:
        text = inline_comment(group.lead, group.others, suggest=anchor.fits(group.lead))
        trace = state.trace(group.lead).but(others=tuple(finding.id for finding in group.others))
        yield anchor.fields() | {"body": _marked(page, text, trace)}


def _marked(page: PullPage, text: str, trace: Trace) -> str:
    return page.markers.appended(text, "finding", packed(trace))


def _banner(closed: Sequence[Finding], head_sha: str) -> str:
    statuses = {finding.status for finding in closed}
    if statuses == {"resolved"}:
        return f"✅ **Fixed** in {head_sha[:7]}."
    ending = "Closed" if len(statuses) > 1 else "Dismissed" if statuses == {"dismissed"} else "Withdrawn"
    return f"**{ending}.** The summary records why."
