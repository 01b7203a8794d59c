"""Whether a change does what its issues ask: their text for a prompt, and the lead's verdicts, checked."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Annotated, Literal

from markdown_it import MarkdownIt
from pydantic import BeforeValidator

from reviewer.config.spellings import lowered
from reviewer.consensus.locator import Locator
from reviewer.context.exhibits import label, shortened
from reviewer.domain.change import Change
from reviewer.domain.issues import CheckedIssue, Criterion, LinkedIssue
from reviewer.llm.answers import Answer, Code, Short

LONGEST_ISSUE = 6000
MOST_CRITERIA = 30
LONGEST_CRITERION = 300
_ANNOUNCES_CRITERIA = re.compile(r"\b(?:acceptance|criteria|definition of done|done when)\b", re.IGNORECASE)
_TASK_BOX = re.compile(r"\[[ xX]\] +")


class CriterionVerdict(Answer):
    criterion: Short = ""
    status: Annotated[Literal["not met", "met", "not applicable"], BeforeValidator(lowered)] = "not met"
    path: Short = ""
    evidence: Code = ""
    line: int = 0


def exhibit(change: Change) -> str:
    """The issues as a model reads them, still to be fenced. Empty if none was read."""
    shown = []
    for issue in change.issues:
        if not issue.unread:
            shown += [f"=== {issue.name}: {label(shortened(issue.title))}", shortened(issue.body, LONGEST_ISSUE)]
            # A list often comes last, where the cut would take it.
            shown += [f"- {text}" for text in _listed(issue.body)] if len(issue.body) > LONGEST_ISSUE else []
    return "\n".join(shown)


def checked(
    locator: Locator, verdicts: Sequence[CriterionVerdict], read: Collection[str], previous: Sequence[CheckedIssue]
) -> tuple[CheckedIssue, ...]:
    """Each issue's criteria after a run in which the lead read the files `read`, and gave these verdicts.

    A criterion that got no new verdict keeps its previous one. Any that is met needs its code to be there now.
    """
    before = {issue.name: issue.criteria for issue in previous}
    issues = []
    for issue in locator.subject.change.issues:
        earlier = {criterion.text: criterion for criterion in before.get(issue.name, ())}
        texts = list(earlier) if issue.unread else _criteria_of(issue, verdicts, earlier) if read or earlier else []
        criteria = (
            _settled(earlier.get(text) or Criterion(text=text), _about(text, texts, verdicts), read, locator)
            for text in texts
        )
        issues.append(CheckedIssue(name=issue.name, unread=issue.unread, criteria=tuple(criteria)))
    return tuple(issues)


def _criteria_of(issue: LinkedIssue, verdicts: Sequence[CriterionVerdict], earlier: Collection[str]) -> list[str]:
    """Those that the issue lists, which no model can leave out, and then those that a model has quoted from it."""
    texts, stated = list(dict.fromkeys(_listed(issue.body))), _words(f"{issue.title}\n{issue.body}")
    for quote in (*earlier, *(verdict.criterion[:LONGEST_CRITERION] for verdict in verdicts)):
        if _words(quote).strip() and _words(quote) in stated and not _meant(quote, texts):
            texts.append(quote)
    return texts[:MOST_CRITERIA]


def _listed(body: str) -> list[str]:
    """The open tasks, and the items of a list whose heading or lead-in calls them criteria."""

    def items() -> Iterator[str]:
        tokens, lead_in, heading = MarkdownIt().parse(body), "", ""
        for at, token in enumerate(tokens):
            if token.type != "inline":
                continue
            if tokens[at - 1].type == "heading_open":
                heading, lead_in = token.content, ""
            elif token.level == 1:
                lead_in = token.content
            elif tokens[at - 2].type == "list_item_open":
                announced = token.level == 3 and _ANNOUNCES_CRITERIA.search(f"{heading} {lead_in}")
                if announced or token.content.startswith("[ ] "):
                    yield " ".join(_TASK_BOX.sub("", token.content, count=1).split())[:LONGEST_CRITERION]

    return [item for item in items() if _words(item).strip()][:MOST_CRITERIA]


def _words(text: str) -> str:
    """Without case, markup or punctuation, which a quote may lose, and with a space around every word."""
    words = re.findall(r"[^\W_]+", _TASK_BOX.sub("", text).casefold())
    return f" {' '.join(words)} "


def _meant(quote: str, texts: Sequence[str]) -> str:
    """The one criterion that a quote is, holds or is part of. Empty if there is none, or several."""
    words = _words(quote)
    same = [text for text in texts if _words(text) == words]
    overlapping = same[:1] or [text for text in texts if words in _words(text) or _words(text) in words]
    return overlapping[0] if len(overlapping) == 1 else ""


def _about(text: str, texts: Sequence[str], verdicts: Sequence[CriterionVerdict]) -> list[CriterionVerdict]:
    return [verdict for verdict in verdicts if _meant(verdict.criterion[:LONGEST_CRITERION], texts) == text]


def _settled(
    earlier: Criterion, verdicts: Sequence[CriterionVerdict], read: Collection[str], locator: Locator
) -> Criterion:
    """A large change is read in parts, so one part that meets a criterion outweighs those that do not."""
    claimed: list[Criterion | CriterionVerdict] = [verdict for verdict in verdicts if verdict.status == "met"]
    in_another_part = earlier.path in locator.subject.change.by_path and earlier.path not in read
    if earlier.status == "met" and (in_another_part or not verdicts):
        claimed.append(earlier)
    for claim in claimed:
        place = locator.find(claim.evidence, claim.path, claim.line)
        if place is None or not (live := locator.live_lines(place)):
            continue
        removed = place.side == "base"
        if claim is not earlier or removed == earlier.removed:
            line, code = min(live.items())
            where = {"path": place.path, "line": line, "evidence": code.strip()[:LONGEST_CRITERION], "removed": removed}
            return Criterion(text=earlier.text, status="met").but(**where)
    said: set[str] = {verdict.status for verdict in verdicts} or {earlier.status}
    status = "not met" if "not met" in said else "not applicable" if said == {"not applicable"} else "not checked"
    return Criterion(text=earlier.text).but(status=status)
