from reviewer.consensus.checklist import finding_from
from reviewer.consensus.claims import clusters
from reviewer.domain.findings import Claim

CALLER = {"path": "shop.py", "line": 9, "evidence": "total(cart)", "tie": "cause"}


def claim(title, body="", role="bug-hunter", **fields):
    fields = {"path": "app.py", "line": 1, "tie": "code", "category": "correctness", "severity": "high"} | fields
    return Claim(source="model", role=role, title=title, body=body, placed=True, end_line=fields["line"], **fields)


def together(*claims):
    return sorted(sorted(cluster.members) for cluster in clusters(claims))


def test_claims_on_one_line_are_one_whatever_cause_each_names():
    assert together(
        claim("The call lacks the tax argument", "It raises TypeError.", caused_by="def total(a, tax)", **CALLER),
        claim("Call is missing the tax argument", "TypeError follows.", "test-gap", caused_by="a * tax", **CALLER),
        claim("Rounding loses cents", evidence="def total(a, tax)"),
        claim("Negative amounts pass", evidence="return a * tax", line=40),
    ) == [[0, 1], [2], [3]]


def test_one_title_on_the_same_code_is_one_however_the_bodies_differ():
    first = claim("Wrong result", "Refunds over a hundred euros skip the ledger, so accounts drift apart monthly.")
    second = claim("wrong result.", "Whenever customers return goods, bookkeeping misses what went back to cards.")
    assert together(first, second, claim("Wrong result", line=30)) == [[0, 1], [2]]


def test_a_fault_at_the_cause_and_one_at_the_broken_caller_are_one():
    at_cause = claim("The new tax argument breaks callers", evidence="def total(a, tax):")
    at_caller = claim("Caller lacks the new tax argument", "", "test-gap", caused_by="def total(a, tax):", **CALLER)
    assert together(at_cause, at_caller) == [[0, 1]]


def test_every_complexity_finding_has_a_tag():
    titles = ("Unused import", "Long way round")
    assert [finding_from([claim(title, category="complexity")], "f").tag for title in titles] == ["delete", "shrink"]
