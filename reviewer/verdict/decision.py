"""What to do about a decided review, in words."""

from collections.abc import Mapping, Sequence

from reviewer.domain.findings import Finding
from reviewer.domain.options import TrustRowName
from reviewer.domain.plural import counted
from reviewer.domain.result import Decision, Policy, TrustRow
from reviewer.domain.tracking import ClaimState


def next_step(to_fix: Sequence[Finding], rows: Mapping[TrustRowName, TrustRow], reasons: Sequence[str]) -> str:
    """The one action that moves the gate, given what still fails it."""
    if to_fix:
        first, more = to_fix[0], len(to_fix) - 1
        rest = f" Then {counted(more, 'more blocking finding')}." if more else ""
        if any(claim.is_due for claim in first.members):
            rest += " If the last push fixed it, comment `/reviewer review`: its verification got no answer."
        return f"Fix {first.id} at {first.path}:{first.line}: {first.title.rstrip('.')}.{rest}"
    for name, row in rows.items():
        return f"Meet the required TRUST 5 row {name.title()}: {row.evidence}"
    return reasons[0] if reasons else "Nothing: this review does not stand in the way of a merge."


def decision(findings: Sequence[Finding], to_fix: Sequence[Finding], policy: Policy) -> Decision:
    standing = [finding for finding in findings if finding.is_open and finding.scope == "in-diff"]
    complexity = [finding for finding in standing if finding.category == "complexity"]
    defects = [finding for finding in standing if finding.category != "complexity"]
    must = [finding for finding in to_fix if finding.category != "complexity"]
    mode = "blocking" if policy.complexity_blocks else "advisory"
    if must:
        correctness = f"Fix {counted(len(must), 'blocking finding')} before merging."
    else:
        correctness = f"None required; {counted(len(defects), 'finding')} to consider." if defects else "None required."
    return Decision(
        correctness_action=correctness,
        complexity_action=f"{counted(len(complexity), 'simplification') if complexity else 'None'} ({mode}).",
        unsafe_simplifications_skipped=tuple(
            f"{finding.title.rstrip('.')}. {finding.reason}"
            for finding in findings
            if finding.status == "rejected" and any(c.tracking.state is ClaimState.UNSAFE for c in finding.members)
        ),
        least_verification=_least_verification(must or defects, complexity),
    )


def _least_verification(defects: Sequence[Finding], complexity: Sequence[Finding]) -> str:
    testable = [finding for finding in defects if any(claim.source in ("model", "bot") for claim in finding.members)]
    if testable:
        places = ", ".join(dict.fromkeys(f"{finding.path}:{finding.line}" for finding in testable[:3]))
        more = f" and {len(testable) - 3} more" if len(testable) > 3 else ""
        return f"A test with the triggering input for {places}{more}, failing before the fix and passing after it."
    if defects:
        return "Review again after the fix: the tools that reported these settle them."
    return "The existing tests, unchanged, after each simplification." if complexity else "The existing tests."
