"""Which of the team's rules and lessons may close a finding, and which one a model's answer appeals to.

A model only names one. That it is in force, and covers the finding, is checked here.
"""

import re
from collections.abc import Sequence

from reviewer.config.model import CONFIG_PATH
from reviewer.consensus.checklist import kinds_named
from reviewer.consensus.kinds import kinds
from reviewer.context.rules import TeamRule
from reviewer.domain.findings import Claim, Finding, contestable
from reviewer.domain.lessons import Lesson
from reviewer.domain.paths import is_docs
from reviewer.domain.rule_files import is_rules
from reviewer.domain.tracking import ClaimState
from reviewer.panel.answers import Appeal
from reviewer.panel.open_change import OpenChange

SHORTEST_QUOTE = 16


def covering(finding: Finding, opened: OpenChange) -> list[TeamRule]:
    """The rules for the finding's file. A lesson is among them only for its kind of problem, and for no critical."""
    rules = dict.fromkeys(rule for claim in contestable(finding) for rule in opened.evidence.about(claim).rules)
    return [
        rule
        for rule in rules
        if rule.id and not (rule.lesson and (is_critical(finding) or _is_about_another_kind(rule.lesson, finding)))
    ]


def is_critical(finding: Finding) -> bool:
    return any(c.is_open and "critical" in (c.severity, c.reported_severity) for c in finding.members)


def is_prose(path: str) -> bool:
    """Whether a quote from this file is no code: what a change writes there must not pass for a guard."""
    return is_docs(path) or is_rules(path) or path == CONFIG_PATH


def appealed_to(answer: Appeal, rules: Sequence[TeamRule], opened: OpenChange) -> TeamRule | None:
    """The rule that the answer quotes, or names by its id or its file."""
    quote, said = _words(answer.evidence), f"{answer.rule} {answer.path} {answer.evidence} {answer.reason}"
    names = {name.strip("`[]= ").partition(",")[0] for name in (answer.rule, answer.path)}

    def is_quoted(rule: TeamRule) -> bool:
        text = _words(rule.text)
        whole = text == quote or (len(text) >= SHORTEST_QUOTE and text in _words(said))
        return bool(text) and (whole or (len(quote) >= SHORTEST_QUOTE and quote in text))

    def is_named(rule: TeamRule) -> bool:
        # Where the change edits the file, the model may mean a line that the change itself adds.
        if rule.path in opened.subject.change.by_path or (quote and answer.path == rule.path != ""):
            return False
        return rule.id in said or (bool(rule.path) and rule.path in names)

    meant = [rule for rule in rules if is_quoted(rule) or is_named(rule)]
    words = set(_words(said).split())
    return max(
        meant, key=lambda r: (r.id in said, is_quoted(r), len(words & set(_words(r.text).split()))), default=None
    )


def claims_a_rule(answer: Appeal) -> bool:
    """Whether its `rule` holds an id or a file's name, in force or not, and no filler such as "none"."""
    return re.search(r"[0-9a-f]{8}|\w\.\w\w|lesson", answer.rule, re.IGNORECASE) is not None


def ruled_out(claim: Claim, rule: TeamRule, reason: str) -> Claim:
    grounds = {"rule": rule.id, "by_lesson": rule.lesson is not None}
    return claim.closed(ClaimState.RULED_OUT, by=rule.name, detail=reason, **grounds)


def _is_about_another_kind(lesson: Lesson, finding: Finding) -> bool:
    """Topics are free text, so they exclude only where each side names well-known kinds and they share none."""
    if not lesson.topics or any(claim.topic in lesson.topics for claim in finding.members):
        return False
    topics, text = (_words(each) for each in (" ".join(lesson.topics), lesson.text))
    found = {kind for claim in finding.members for kind in kinds_named(claim)}
    taught = kinds(topics, topics.split())
    return bool(taught and found) and found.isdisjoint([*taught, *kinds(text, text.split())])


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))
