"""When triage's rules may act: after a period of collecting data, and while people rarely correct them."""

from datetime import datetime, timedelta

from reviewer.config.model import TriageSettings
from reviewer.domain.findings import RANK, Finding, TriageRecord
from reviewer.domain.result import Result
from reviewer.domain.values import Value

GRACE = timedelta(minutes=15)
"""From when a class is given until it is final."""
COLLECTION = timedelta(days=14)
"""The data that it takes before the rules can be confirmed."""
RECENT = timedelta(days=14)
FEWEST_CLASSES = 10
MOST_CORRECTED_PERCENT = 30


class Rate(Value):
    """How many final classes of medium findings people have corrected."""

    classes: int = 0
    corrected: int = 0

    @property
    def above_limit(self) -> bool:
        return 100 * self.corrected > MOST_CORRECTED_PERCENT * self.classes

    @property
    def falls_back(self) -> bool:
        return self.classes >= FEWEST_CLASSES and self.above_limit

    def __str__(self) -> str:
        share = f" ({100 * self.corrected / self.classes:.3g}%)" if self.classes else ""
        return f"{self.corrected} of {self.classes}{share}"


class TriageTerms(Value):
    """What the last review triaged by, kept so that a command need not read the configuration again."""

    rules: TriageSettings = TriageSettings()
    recent: Rate | None = None
    bots: tuple[str, ...] = ()


def is_final(record: TriageRecord, now: datetime | None) -> bool:
    """Whether the time for objections is over, or a person has set the class."""
    return record.corrected_to is not None or bool(now and record.given_at and now - record.given_at >= GRACE)


def deferral_reason(rules: TriageSettings, recent: Rate | None) -> str:
    """Why every medium finding is held at DEFER; empty if the rules apply."""
    if rules.mode == "collect":
        return "Collection mode"
    return "Too many corrections" if recent and recent.falls_back else ""


def fallback_notice(rules: TriageSettings, recent: Rate | None) -> str:
    if rules.mode == "collect" or not (recent and recent.falls_back):
        return ""
    return (
        f"Triage has fallen back: {recent} recent classes were corrected, which is more than "
        f"{MOST_CORRECTED_PERCENT}%, so every medium finding is DEFER. The tracking issue has the details."
    )


def is_to_fix(finding: Finding) -> bool:
    """Whether a repair takes a finding that nobody has named. A pre-existing one is context, unless a person set it."""
    if not finding.is_open:
        return False
    if finding.triage_record and finding.triage_record.corrected_to:
        return finding.triage == "FIX"
    if finding.scope == "pre-existing" or finding.placement == "drop":
        return False
    return finding.triage == "FIX" if finding.triage else RANK[finding.severity] >= RANK["high"]


def automatically_repairable(result: Result, rules: TriageSettings, now: datetime) -> tuple[Finding, ...]:
    """Once the rules are confirmed: the FIX findings that are high or worse, and the others whose class is final."""
    if rules.mode == "collect":
        return ()
    return tuple(
        finding
        for finding in filter(is_to_fix, result.findings)
        if RANK[finding.severity] >= RANK["high"] or (finding.triage_record and is_final(finding.triage_record, now))
    )
