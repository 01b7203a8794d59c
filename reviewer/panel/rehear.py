"""The two grounds for challenging a finding again: a rule or lesson that is new to it, and a person's dispute."""

import asyncio
from collections.abc import Sequence

from reviewer.config.model import CONFIG_PATH
from reviewer.consensus.checklist import with_members
from reviewer.context.rules import TeamRule
from reviewer.domain.findings import Finding, Hearing, contestable, is_disputable
from reviewer.domain.options import DisputeRequest
from reviewer.domain.result import Result
from reviewer.llm.session import Unanswered
from reviewer.panel.challenge import hear, under_rules
from reviewer.panel.open_change import OpenChange
from reviewer.panel.team_rules import covering


async def rehear(
    findings: Sequence[Finding], previous: Result, dispute: DisputeRequest | None, opened: OpenChange
) -> list[Finding]:
    """Each ground gets one answered call. One that fails leaves the finding as it was, and its ground unspent."""
    earlier = {finding.id for finding in previous.findings}
    same_base = previous.receipt.base_sha == opened.subject.change.base_sha

    async def reheard(finding: Finding) -> Finding:
        if not contestable(finding) or opened.hidden(finding.path):
            return finding
        rules = covering(finding, opened)
        asked = dispute if dispute and finding.id in dispute.ids and is_disputable(finding) else None
        on_show = finding.id in earlier and finding.placement != "drop"
        if not asked and not (on_show and _has_news(finding, rules, same_base)):
            return under_rules(finding, finding.members, rules)
        try:
            heard = await hear(finding, contestable(finding), opened, asked.argument if asked else "", optional=True)
        except Unanswered as error:
            opened.note_failure(f"{finding.id} could not be judged again", error)
            return finding
        if heard.outcome == "unheard":
            return finding
        if not asked:
            return heard.finding
        record = Hearing(command=asked.command, by=asked.by, url=asked.url, **heard.record)
        members = (c.tracked(reheard=(*c.tracking.reheard, asked.command)) for c in heard.finding.members)
        return with_members(heard.finding.but(disputes=(*finding.disputes, record)), members)

    return list(await asyncio.gather(*(opened.unless_git_fails(reheard(each), each) for each in findings)))


def _has_news(finding: Finding, rules: Sequence[TeamRule], same_base: bool) -> bool:
    """Whether one of the rules came after the finding was last judged."""
    known = [claim.tracking.heard_rules for claim in contestable(finding) if claim.tracking.heard_rules is not None]
    if not known:
        # The first release kept no such record. It read the configured instructions, and these rule files too
        # unless the base has moved.
        return any(rule.lesson or (rule.path not in ("", CONFIG_PATH) and not same_base) for rule in rules)
    return any(rule.id not in ids for ids in known for rule in rules)
