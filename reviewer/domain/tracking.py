"""A claim's life: its named states, the one table of transitions, and the code that each judgement rests on."""

from enum import StrEnum, auto
from typing import Any, Literal, Self

from reviewer.domain.values import Value

Severity = Literal["critical", "high", "medium", "low"]
Status = Literal["open", "regressed", "resolved", "dismissed", "refuted", "ungrounded", "rejected"]
ChallengeOutcome = Literal["none", "survived", "failed"]


class ClaimState(StrEnum):
    """The first three count against the gate. Each of the others is a reason for being closed."""

    OPEN = auto()
    TO_VERIFY = auto()
    """Code that bears on it has changed. A verification closes it only by citing the fix."""
    TO_JUDGE = auto()
    """Its own code or its cause has changed, so a verification's verdict is enough."""
    FIXED = auto()
    REVERTED = auto()
    CODE_GONE = auto()
    """It was about code from before the change."""
    SKIPPED = auto()
    """The base branch now leaves its file out of review."""
    UNREPORTED = auto()
    THREAD_CLOSED = auto()
    REFUTED = auto()
    WITHDRAWN = auto()
    """Refuted, and its author agrees, as a critical claim needs."""
    RULED_OUT = auto()
    """By a rule or lesson of the team."""
    UNGROUNDED = auto()
    UNSAFE = auto()
    NOTHING_TO_REUSE = auto()


class ClaimEvent(StrEnum):
    CONTEXT_CHANGED = auto()
    CODE_CHANGED = auto()
    STANDS = auto()
    """A verification found it still there, or its code is again as it was last judged."""
    LAPSED = auto()
    """What its closure rested on no longer holds."""
    FIXED = auto()
    REVERTED = auto()
    CODE_GONE = auto()
    SKIPPED = auto()
    UNREPORTED = auto()
    THREAD_CLOSED = auto()
    REFUTED = auto()
    WITHDRAWN = auto()
    RULED_OUT = auto()
    UNGROUNDED = auto()
    UNSAFE = auto()
    NOTHING_TO_REUSE = auto()


DUE = frozenset({ClaimState.TO_VERIFY, ClaimState.TO_JUDGE})
COUNTING = DUE | {ClaimState.OPEN}
_MENDED = frozenset({ClaimState.FIXED, ClaimState.REVERTED, ClaimState.CODE_GONE, ClaimState.SKIPPED})
RESOLVED = _MENDED | {ClaimState.UNREPORTED, ClaimState.THREAD_CLOSED}
OVERRULED = frozenset({ClaimState.REFUTED, ClaimState.WITHDRAWN, ClaimState.RULED_OUT})
REVOCABLE = OVERRULED | _MENDED
"""Closures that rest on something which a later head can take away."""
_NEW = frozenset({ClaimState.OPEN})

TRANSITIONS: dict[ClaimEvent, tuple[frozenset[ClaimState], ClaimState]] = {
    ClaimEvent.CONTEXT_CHANGED: (COUNTING, ClaimState.TO_VERIFY),
    ClaimEvent.CODE_CHANGED: (COUNTING, ClaimState.TO_JUDGE),
    ClaimEvent.STANDS: (COUNTING, ClaimState.OPEN),
    ClaimEvent.LAPSED: (REVOCABLE, ClaimState.OPEN),
    ClaimEvent.FIXED: (DUE, ClaimState.FIXED),
    ClaimEvent.REVERTED: (COUNTING, ClaimState.REVERTED),
    ClaimEvent.CODE_GONE: (COUNTING, ClaimState.CODE_GONE),
    ClaimEvent.SKIPPED: (COUNTING, ClaimState.SKIPPED),
    ClaimEvent.UNREPORTED: (COUNTING, ClaimState.UNREPORTED),
    ClaimEvent.THREAD_CLOSED: (COUNTING, ClaimState.THREAD_CLOSED),
    ClaimEvent.REFUTED: (COUNTING, ClaimState.REFUTED),
    ClaimEvent.WITHDRAWN: (COUNTING, ClaimState.WITHDRAWN),
    ClaimEvent.RULED_OUT: (COUNTING, ClaimState.RULED_OUT),
    ClaimEvent.UNGROUNDED: (_NEW, ClaimState.UNGROUNDED),
    ClaimEvent.UNSAFE: (_NEW, ClaimState.UNSAFE),
    ClaimEvent.NOTHING_TO_REUSE: (_NEW, ClaimState.NOTHING_TO_REUSE),
}
"""For each event, the states in which it can happen and the state that follows."""


class Citation(Value):
    """The code that closed a claim: live lines that must stay in their file, or removed ones that must stay out."""

    path: str
    code: str
    copies: int
    """How often it stood in that file's live code."""
    absent: bool = False
    within: tuple[str, ...] | None = None
    """The definitions that held it."""


class Basis(Value):
    """Digests of the live code that a claim was judged against. An empty one stands for code that was not there."""

    quote: str = ""
    neighbours: tuple[str, ...] = ()
    own: str = ""
    """The definition around the quote."""
    cause: str = ""
    """The changed code that it blames."""
    around_cause: str = ""
    related: tuple[str, ...] | None = None
    """The definitions that call these or that they call. Kept only for a grave claim."""
    cited: tuple[str, ...] = ()
    """The definitions that hold its citation."""
    lines: int = 0
    """How many lines all of those have. When they lose some, the fix may be a removal, which nothing can cite."""
    change: str = ""
    """Every passage of the change that could hold a fix."""
    merge_base: str = ""
    """Not compared as code: it tells whether a difference may have come from the base branch."""

    def differs_from(self, other: "Basis") -> bool:
        """In the claim's own code, its cause, or the related code where both have that on record."""
        related = None not in (self.related, other.related) and self.related != other.related
        mine, theirs = ((each.quote, each.own, each.cause, each.around_cause) for each in (self, other))
        return related or mine != theirs


class Whereabouts(Value):
    """The definitions that hold a claim's quote and its cause, by name. Code outside any has an empty one."""

    definition: str = ""
    body: str = ""
    """That definition's digest, by which it is known after a rename. Empty while the quote is not in it."""
    cause_path: str = ""
    cause_definition: str = ""


class Tracking(Value):
    """What has become of a claim since it was made."""

    state: ClaimState = ClaimState.OPEN
    regressed: bool = False
    """It is back after a fix, or an attempt at one made it worse."""
    challenge: ChallengeOutcome = "none"
    confirmed: bool = False
    """A second look bore out what its author only suspected."""
    severity: Severity | None = None
    """As regraded, if it was."""
    rated: bool = False
    """The editor has had its turn since the code last bore on `confirmed` or `severity`."""
    by: str = ""
    detail: str = ""
    """Who closed it, and their words."""
    citation: Citation | None = None
    rule: str = ""
    """The id of the team's rule or lesson that closed it."""
    by_lesson: bool = False
    where: Whereabouts | None = None
    judged: Basis | None = None
    """The code against which it was last held to stand."""
    rests_on: Basis | None = None
    """The code against which it was closed. This outlasts a lapse, until the claim is judged anew."""
    asked: str = ""
    """A digest of the code about which a verification answered, yet gave no verdict on this claim."""
    reheard: tuple[str, ...] = ()
    """The disputes that it has had since its code last changed."""
    heard_rules: tuple[str, ...] | None = None
    """The ids of the rules and lessons under which it was last held to stand."""
    edits: int = 0
    """How often it has become something other than what a person may have dismissed."""

    @property
    def status(self) -> Status:
        if self.state in COUNTING:
            return "regressed" if self.regressed else "open"
        if self.state is ClaimState.UNGROUNDED:
            return "ungrounded"
        return "resolved" if self.state in RESOLVED else "refuted" if self.state in OVERRULED else "rejected"

    def after(self, event: ClaimEvent, **changes: Any) -> Self:
        """The only way from one state to another. A new closure starts with none of an earlier one's evidence."""
        sources, state = TRANSITIONS[event]
        if self.state not in sources:
            raise ValueError(f"a claim that is {self.state} cannot take the event {event}")
        cleared = {} if state in COUNTING else {"by": "", "detail": "", "citation": None, "rule": "", "rests_on": None}
        return self.but(**cleared | changes, state=state)

    def reason(self, reporter: str) -> str:
        """Why it is closed, in words for people."""
        refuted = f"Refuted by {self.by}: {self.detail}" if self.by else self.detail
        return {
            ClaimState.FIXED: self.detail or "Fixed.",
            ClaimState.REVERTED: "The change that caused it was reverted.",
            ClaimState.CODE_GONE: "Its code is gone.",
            ClaimState.SKIPPED: "Its file is now left out of review by rule.",
            ClaimState.UNREPORTED: f"{reporter} no longer reports it.",
            ClaimState.THREAD_CLOSED: "Its thread is resolved or outdated.",
            ClaimState.REFUTED: refuted,
            ClaimState.WITHDRAWN: f"Refuted by {self.by} and withdrawn by its author: {self.detail}",
            ClaimState.RULED_OUT: f"Covered by {self.by or 'a rule of the team'}: {self.detail}",
            ClaimState.UNGROUNDED: "The code that it quotes is not in the repository.",
            ClaimState.UNSAFE: f"It would weaken {self.detail}.",
            ClaimState.NOTHING_TO_REUSE: "What it would reuse is not in the repository.",
        }.get(self.state, "")

    @classmethod
    def from_version_1(cls, claim: dict[str, Any]) -> dict[str, Any]:
        """The fields for a claim stored by the first release, which kept its state as a status and a sentence."""
        status, reason = claim.get("status", "open"), str(claim.get("reason", ""))
        kept = {"challenge": claim.get("challenge", "none"), "edits": claim.get("edits", 0), "rated": True}
        if status in ("open", "regressed"):
            due = {"citation": ClaimState.TO_VERIFY, "judgement": ClaimState.TO_JUDGE}.get(str(claim.get("awaiting")))
            return kept | {"state": due or ClaimState.OPEN, "regressed": status == "regressed"}
        detail = reason.removeprefix("It would weaken ").removesuffix(".") if status == "rejected" else reason
        readings = [cls(state=state, detail=detail) for state in _VERSION_1_STATES.get(str(status), ())]
        if not readings:
            raise ValueError(f"a claim cannot have the status {status!r}")
        read = next((each for each in readings if each.reason(str(claim.get("role"))) == reason), readings[-1])
        return kept | {"state": read.state, "detail": detail, "citation": claim.get("closed_by")}


_VERSION_1_STATES = {
    "resolved": (*sorted(RESOLVED - {ClaimState.FIXED}), ClaimState.FIXED),
    "refuted": (ClaimState.REFUTED,),
    "ungrounded": (ClaimState.UNGROUNDED,),
    "rejected": (ClaimState.UNSAFE, ClaimState.NOTHING_TO_REUSE),
}
