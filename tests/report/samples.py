"""Results to render, built by hand so that a report's tests do not depend on the gate's wording."""

from datetime import UTC, datetime
from enum import Enum
from itertools import cycle
from types import UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from reviewer.domain.findings import Claim, Finding
from reviewer.domain.result import Coverage, Gap, Receipt, Result, TeamLeadReport, Waiver
from reviewer.domain.values import Value

HEAD = "4f2a9c1" + "0" * 33
BLOB = f"https://github.example/o/r/blob/{HEAD}"


def finding(id="f1", **fields):
    defaults = {
        "fingerprint": f"print-{id}",
        "path": "app/orders.py",
        "line": 12,
        "end_line": 12,
        "title": f"Title of {id}",
        "body": f"Body of {id}.",
        "evidence": "total = price * count",
        "severity": "medium",
        "category": "correctness",
        "reviewer_role": "bug-hunter",
        "agreement": ("bug-hunter",),
        "providers": ("anthropic:one",),
    }
    return Finding(id=id, **defaults | fields)


AGREED = {"agreement": ("bug-hunter", "security-scanner", "test-gap")}


def blocker(id="b1", **fields):
    return finding(id, **{"severity": "high", "blocking": True} | fields)


def member(source, **fields):
    defaults = {"role": source, "path": "a.py", "line": 1, "end_line": 1, "title": "t"}
    return Claim(source=source, severity="medium", category="correctness", **defaults | fields)


def with_gaps(fields):
    gaps = [Gap(kind="failure", text=reason) for reason in fields.get("degraded_reasons", ())]
    return fields | {"gaps": gaps}


def waiver(*findings, **fields):
    defaults = {"kind": "override", "by": "maintainer", "reason": "Hotfix for the outage", "commit": HEAD}
    covered = {each.id: each.fingerprint for each in findings}
    return Waiver(at=datetime(2026, 3, 4, 5, 6, tzinfo=UTC), findings=covered, **defaults | with_gaps(fields))


def result(*findings, **receipt):
    standing = [each for each in findings if each.is_open]
    status = "degraded" if receipt.get("degraded_reasons") else "passed"
    status = "blocked" if any(each.blocking for each in standing) else status
    defaults = {"gate_status": status, "quorum": 1, "head_sha": HEAD, "usable_providers": ("anthropic:one",)}
    return Result(
        findings=findings,
        next_step="Do the next thing.",
        team_lead_report=TeamLeadReport(top3=tuple(standing[:3])),
        coverage=Coverage(read=("app/orders.py",)),
        receipt=Receipt(**defaults | with_gaps(receipt)),
    )


def dismissed(*findings, **receipt):
    """A result whose one blocker was dismissed."""
    wrong = blocker("wrong", status="dismissed")
    record = waiver(wrong, kind="dismiss")
    return result(wrong, *findings, **{"gate_status": "overridden", "override": record, "waivers": (record,)} | receipt)


def poisoned(texts):
    """A result with `texts` in every string. It is built from the types, so a new field is covered unasked."""
    supply = cycle(texts)

    def fill(kind):
        origin, arguments = get_origin(kind), get_args(kind)
        if origin is Literal:
            return arguments[0]
        if origin in (Union, UnionType, Annotated):
            return fill(arguments[0])
        if origin is tuple:
            return (fill(arguments[0]),)
        if origin is dict:
            return {fill(arguments[0]): fill(arguments[1])}
        if issubclass(kind, Enum):
            return next(iter(kind))
        if issubclass(kind, Value):
            return kind(**{field.alias or name: fill(field.annotation) for name, field in kind.model_fields.items()})
        return next(supply) if kind is str else datetime(2026, 3, 4, tzinfo=UTC) if kind is datetime else kind(1)

    filled = fill(Result)
    variants = [
        {},
        {"blocking": False},
        {"blocking": False, "category": "complexity", "placed": False},
        {"blocking": False, "scope": "pre-existing"},
        {"status": "refuted"},
        {"members": (fill(Claim).but(source="bot", url=f"{BLOB}{next(supply)}"),)},
    ]
    receipt = filled.receipt.but(override=filled.receipt.override.but(url=f"{BLOB}{next(supply)}"), waivers=())
    variants += [{"blocking": False, "placement": "note"}, {"group": "0"}]
    findings = tuple(fill(Finding).but(**{"group": str(n)} | variant) for n, variant in enumerate(variants))
    return filled.but(findings=findings, dry_run=False, receipt=receipt)
