"""The result of a run. It is the JSON output, the input of `--previous`, and a pull request's stored state."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from reviewer.domain.findings import Finding, Severity
from reviewer.domain.governance import Governance
from reviewer.domain.issues import CheckedIssue
from reviewer.domain.options import Strategy, Tier, TrustRowName
from reviewer.domain.values import Value

GateStatus = Literal["passed", "overridden", "blocked", "degraded"]
EXIT_CODES: dict[GateStatus, int] = {"passed": 0, "overridden": 0, "blocked": 1, "degraded": 3}


def too_few_answers(roles: str, failures: str) -> str:
    return f"Too few providers answered for {roles}. Check {failures or 'the providers'} and run again."


def _reworded(reason: str) -> str:
    """A degraded reason of the first release in today's wording."""
    first_release = re.fullmatch(r"Mend (.*) and run again\. Too few providers answered for ([^ ].*)\.", reason, re.S)
    return too_few_answers(first_release[2], first_release[1]) if first_release else reason


DegradedReason = Annotated[str, AfterValidator(_reworded)]
"""One that was stored in an earlier wording is read in the present one."""

_GAPS = (
    r"(.+ was not read): .*?( [\d,]+ other files? went unread too\.)?",
    r"(Too few providers answered for .+?)\. Check .*",
    r"(No model read the change)[.:] .*",
    r"(A \w+-risk change needs \d+ providers, and only .+? is available)\. .*",
)


def gap_of(reason: str) -> str:
    """What a degraded reason says is missing, without the error and the advice, whose words change with a release."""
    found = next(filter(None, (re.fullmatch(gap, reason, re.S) for gap in _GAPS)), None)
    return "".join(found.groups("")) if found else reason


_ROLE_WORDS = {"ci": "CI", "cd": "CD", "api": "API", "ui": "UI", "sql": "SQL"}


def role_label(role: str) -> str:
    """A role's display name: "Frontend Reviewer" for `frontend-reviewer`."""
    return " ".join(_ROLE_WORDS.get(word, word.capitalize()) for word in role.split("-")).replace("CI CD", "CI/CD")


class RoleSelection(Value):
    selected: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    reasons: dict[str, str] = Field(default={}, alias="selectionReasons")
    """Role to why it was selected or skipped."""
    gaps: tuple[str, ...] = ()
    """Signals that no role answers to."""


class BlindSpot(Value):
    role: str
    label: str
    """The role's display name."""
    reason: str = ""
    failed: bool = False
    """It was planned but fell short, as opposed to not being chosen."""

    @model_validator(mode="before")
    @classmethod
    def _from_first_release(cls, stored: Any) -> Any:
        """The first release had no `reason`, and kept the reason in `label`."""
        if isinstance(stored, dict) and "reason" not in stored and isinstance(stored.get("role"), str):
            return stored | {"label": role_label(stored["role"]), "reason": stored.get("label", "")}
        return stored


class ConsensusSummary(Value):
    consensus: int = 0
    multi: int = 0
    single: int = 0
    total: int = 0


class TeamLeadReport(Value):
    top3: tuple[Finding, ...] = Field(default=(), alias="top3Findings")
    blind_spots: tuple[BlindSpot, ...] = Field(default=(), alias="blindSpots")
    consensus_summary: ConsensusSummary = Field(default=ConsensusSummary(), alias="consensusSummary")


class FileNote(Value):
    path: str
    reason: str


class Coverage(Value):
    read: tuple[str, ...] = ()
    skipped: tuple[FileNote, ...] = ()
    """Left out by rule."""
    unread: tuple[FileNote, ...] = ()
    """Should have been read and was not, which degrades the review."""


class TrustRow(Value):
    status: Literal["pass", "warn", "fail", "not measured"]
    evidence: str
    measured: bool = True
    """False also where findings warn but the row's own measure is missing."""
    required: bool = False


class Usage(Value):
    calls: int = 0
    input_tokens: int = 0
    """Cached ones included."""
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | Literal["unknown"] = 0.0
    seconds: float = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        mine, theirs = self.cost_usd, other.cost_usd
        return Usage(
            calls=self.calls + other.calls,
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost_usd="unknown" if mine == "unknown" or theirs == "unknown" else round(mine + theirs, 8),
            seconds=round(self.seconds + other.seconds, 2),
        )


class Charge(Value):
    """What one job spent on a pull request."""

    usage: Usage
    dollars: float
    """The cost of the calls that have a price, which is known even where `usage.cost_usd` is not."""


class PlanSummary(Value):
    providers: tuple[str, ...] = ()
    standby: tuple[str, ...] = ()
    chunks: int = 0
    estimate: Usage = Usage()
    over_budget: bool = False
    max_cost: float = 0.0
    max_tokens: int = 0
    timeout_minutes: float = 0.0
    warnings: tuple[str, ...] = ()


class Waiver(Value):
    """A named person's decision to let something past the gate."""

    kind: Literal["override", "dismiss", "outage"]
    by: str
    at: datetime
    reason: str
    commit: str
    findings: dict[str, str] = {}
    """Finding id to the fingerprint that it had: the waiver lapses when that code changes."""
    degraded_reasons: tuple[DegradedReason, ...] = ()
    requirements: tuple[str, ...] = ()
    """Required TRUST 5 rows that fail."""
    may_lift_blockers: bool = True
    """False for a dismissal by someone who may not override."""
    url: str = ""


class Policy(Value):
    """The gate's settings, kept so that a stored result can be decided again without the configuration."""

    block_on: Severity = "high"
    complexity_blocks: bool = False
    max_inline_comments: int = 10


class Decision(Value):
    correctness_action: str = ""
    complexity_action: str = ""
    unsafe_simplifications_skipped: tuple[str, ...] = ()
    least_verification: str = ""


class Receipt(Value):
    schema_: Literal["orchestration_run_receipt.v1"] = Field(default="orchestration_run_receipt.v1", alias="schema")
    base_sha: str = ""
    merge_base_sha: str = ""
    head_sha: str = ""
    strategy: Strategy = "consensus"
    quorum: int = 0
    """Providers that must answer for each role and chunk; 0 when analyzers alone were chosen."""
    requested_providers: tuple[str, ...] = ()
    configured_providers: tuple[str, ...] = ()
    resolved_providers: tuple[str, ...] = ()
    attempted_providers: tuple[str, ...] = ()
    usable_providers: tuple[str, ...] = ()
    failed_providers: tuple[str, ...] = ()
    provider_errors: dict[str, str] = {}
    analyzers: tuple[str, ...] = ()
    degraded_reasons: tuple[DegradedReason, ...] = ()
    """Each names a cause and its cure, and reads the same from run to run while the cause lasts."""
    limit_reached: bool = False
    """The budget or the deadline is among those causes."""
    critical_veto: bool = False
    analysis_verdict: Literal["pass", "fail", "incomplete"] = "incomplete"
    gate_status: GateStatus = "degraded"
    override: Waiver | None = None
    """The latest waiver that lifts something that fails the gate."""
    waivers: tuple[Waiver, ...] = ()
    """Every waiver in force."""
    policy: Policy = Policy()
    governance: Governance = Governance()
    decision: Decision = Decision()
    design_context: str = ""
    notes: tuple[str, ...] = ()


class Reading(Value):
    """Passages of the change that the same roles have read with the same providers."""

    readers: dict[str, tuple[str, ...]]
    """Role to providers."""
    passages: tuple[str, ...]


class Reliance(Value):
    """What the passages relied on when they were read."""

    stamps: tuple[str, ...] = ()
    """For each passage of source code, digests of it and its definition: with what that calls, and with its callers."""
    growth: dict[str, int] = {}
    """By file mark, the live lines that the change adds less those that it removes."""
    guards: tuple[str, ...] | None = None
    """A token for each guard that the change adds or removes."""


class State(Value):
    """What a later run needs, beyond the findings, to carry on from a result."""

    version: Literal[1] = 1
    diff: str = ""
    """A digest of the change's content, blind to line numbers and commits."""
    settings: str = ""
    """A digest of everything else that shapes what the panel is asked."""
    readings: tuple[Reading, ...] = ()
    """Every passage of the change, also those that nobody has read."""
    reliance: Reliance | None = None
    lessons: dict[str, tuple[str, ...]] = {}
    """By id, the paths of each lesson under which the panel has read. It may have kept quiet because of one."""
    unweighed: tuple[str, ...] = ()
    """Passages that came or went, and that a verification which got no answer was to weigh."""
    verification_failed: bool = False

    @property
    def seen(self) -> set[str]:
        return {passage for reading in self.readings for passage in reading.passages}


class Result(Value):
    """Until the gate has decided it, a result is not a pass."""

    schema_: Literal["orchestration_cli_result.v1"] = Field(default="orchestration_cli_result.v1", alias="schema")
    verdict: Literal["APPROVE", "REQUEST_CHANGES"] = "REQUEST_CHANGES"
    dry_run: bool = Field(default=False, alias="dryRun")
    risk_tier: Tier = Field(default="medium", alias="riskTier")
    risk_reasons: tuple[str, ...] = Field(default=(), alias="riskReasons")
    next_step: str = Field(default="", alias="nextStep")
    change_summary: str = Field(default="", alias="changeSummary")
    """What the change does, in two or three sentences by a model."""
    issues: tuple[CheckedIssue, ...] = ()
    """Those that the pull request closes, each with its criteria."""
    auto_selection: RoleSelection = Field(default=RoleSelection(), alias="autoSelection")
    plan: PlanSummary = PlanSummary()
    findings: tuple[Finding, ...] = ()
    team_lead_report: TeamLeadReport = Field(default=TeamLeadReport(), alias="teamLeadReport")
    coverage: Coverage = Coverage()
    reading_order: tuple[FileNote, ...] = Field(default=(), alias="readingOrder")
    """The first files for a person to read, in order."""
    trust5: dict[TrustRowName, TrustRow] = {}
    usage: Usage = Usage()
    total_usage: Usage = Field(default=Usage(), alias="totalUsage")
    """This run and those that it carries on from. On a pull request, questions and replies too."""
    charges: dict[str, Charge] = {}
    """On a pull request, `total_usage` job by job."""
    receipt: Receipt = Receipt()
    state: State = State()

    @property
    def failing_rows(self) -> tuple[TrustRowName, ...]:
        """The required TRUST 5 rows that fail."""
        return tuple(name for name, row in self.trust5.items() if row.required and row.status == "fail")

    def governed(self, governance: Governance) -> "Result":
        return self.but(receipt=self.receipt.but(governance=governance))

    @property
    def observed(self) -> bool:
        """Whether the gate only reports. `receipt.gate_status` is still what enforcing would give."""
        return self.receipt.governance.mode == "observe"

    @property
    def exit_code(self) -> int:
        """The gate's own code, whether or not it is enforced."""
        return 0 if self.dry_run else EXIT_CODES[self.receipt.gate_status]
