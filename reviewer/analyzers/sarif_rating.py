"""What kind of problem a SARIF result is, and how grave.

A linter's `error` only means that the team turned the rule on, so the level alone never blocks.
"""

import re
from typing import NamedTuple

from reviewer.analyzers import ruff_rules, zizmor
from reviewer.analyzers.sarif_log import SarifResult, SarifRule
from reviewer.domain.findings import Category, Severity
from reviewer.domain.measurements import SECURITY_TOOLS

_CWE = re.compile(r"\bcwe[-_: ]0*(\d{1,5})", re.I)
_OWASP = re.compile(r"owasp[-_/: ]{1,3}(a\d\d?(?::\d{4})?)", re.I)
_ADVISORY = re.compile(
    r"(?<![A-Z])(?:CVE[-_]\d{4}[-_]\d{1,9}|GHSA(?:-\w{4}){3}|(?:RUSTSEC|PYSEC|GO|OSV|MAL)-\d{4}-\d{1,9}|SNYK-(?!CC-)[\w-]{1,80})"
)
_DEPENDENCY_SCANNERS = re.compile(r"(?:npm|yarn|pip|cargo|bundler)-?audit|dependency-?check|osv-scanner|grype|retire")
_SECURITY = re.compile(
    r"security|injection|\bxss\b|no-(?:implied-)?eval|no-new-func|no-script-url|no-unsanitized|no-secrets|no-danger$"
    r"|no-v-html|@microsoft/sdl/|hardcoded-(?:password|secret|credential)|sonarjs/(?:sql-queries|os-command|code-eval)"
    r"|^cert-|^(?:S\d{3}|DUO\d{3}|SCS\d{3,4}|CA(?:2100|23\d\d|[35]\d{3})|W012[23]|DL300[24]|e(?:val|xec)-used|bidichk)$"
    r"|^Vulnerable|taint",
    re.I,
)
_BUG = re.compile(
    r"(?i:correctness|reliability|probable bugs|error prone|potential-bugs)|syntax|rules-of-hooks"
    r"|use-isnan|valid-typeof"
    r"|^(?:(?:B|PLE|ASYNC|SA)\d+|E\d{4}|E9\d\d|F[5-7]\d\d|F82\d)$|^(?:Lint/|bugprone-|clang-analyzer-)|a11y"
    r"|no-(?:undef$|unreachable|dupe-|const-assign|self-compare|unsafe-(?:finally|negation|optional)|floating-prom)"
    r"|^(?:errcheck|govet|typecheck|staticcheck|bodyclose|sqlclosecheck|rowserrcheck|nilerr|nilnesserr|errorlint"
    r"|durationcheck|makezero|ineffassign|undefined-variable|used-before-assignment|no-member)$"
)
# `bandit/B602` in Trunk, `Bandit_B602` in Codacy, `bandit:B602` in Qlty, `external_bandit:B602` in SonarQube.
_WRAPPED = re.compile(
    rf"(?:external_)?({'|'.join(SECURITY_TOOLS)}|ruff|flake8|pylint|eslint|golangci-lint|hadolint|rubocop)(?:[/:_](.+))?",
    re.I,
)
_LEADING_CODE = re.compile(r"\[?([A-Z]{1,3}\d{3,4})\b")
_GOSEC = {
    22: ("G304", "G305", "G703"),
    78: ("G204", "G702"),
    79: ("G203", "G705"),
    89: ("G201", "G202", "G701"),
    276: ("G301", "G302", "G306"),
    295: ("G402",),
    327: ("G405", "G501", "G505"),
    328: ("G401",),
    338: ("G404",),
    798: ("G101",),
    918: ("G107", "G704"),
}
"""Its common rules by their CWE, which golangci-lint does not pass on."""
_NAMING = re.compile(r"^N\d{3}$|^E74\d$|naming|camel-?case|invalid-name|id-match|new-cap|filename-case|^ST1003$", re.I)
_FORMATTING = re.compile(
    r"^(?:E[1235]\d\d|W[1235]\d\d|I001|Q00\d|COM8\d\d)$|prettier|stylistic|formatting|gofmt|indent|spacing|spaces"
    r"|^(?:semi|quotes|max-len|eol-last|comma-dangle|brace-style|gofumpt|goimports|gci|golines|whitespace|lll)$|^Layout/"
)
_TOPICS = {
    22: "path traversal",
    78: "command injection",
    79: "xss",
    89: "sql injection",
    94: "code injection",
    95: "code injection",
    352: "csrf",
    362: "race condition",
    476: "null pointer",
    502: "unsafe deserialization",
    798: "hardcoded credential",
    918: "request forgery",
}
_BY_LEVEL: dict[str, Severity] = {"error": "high", "warning": "medium", "note": "low", "none": "low"}
# The bands that GitHub's code scanning uses.
_BY_SCORE: tuple[tuple[float, Severity], ...] = ((9, "critical"), (7, "high"), (4, "medium"))


class Rating(NamedTuple):
    severity: Severity
    category: Category
    topic: str
    cwe: str = ""


def rate(tool: str, rule: SarifRule, result: SarifResult) -> Rating:
    advisory = advisory_id(tool, rule)
    tool, name = _innermost(tool, rule.id[:200], result.message.text)
    # These two also run built in, where the code around a hit decides whether it blocks.
    built_in = {"ruff": ruff_rules.RULES, "flake8": ruff_rules.RULES, "zizmor": zizmor.RULES}
    if known := built_in.get(tool, {}).get(name):
        return Rating(_at_most_medium(known.severity), known.category, known.topic, known.cwe)
    tags = " ".join((*rule.properties.tags[:50], *result.properties.tags[:50]))[:2000]
    severity = _BY_LEVEL[result.level or ((rule.level or "warning") if result.kind == "fail" else "none")]
    tagged, owasp, score = _CWE.search(tags), _OWASP.search(tags), score_of(rule, result)
    # The groups that Qodana, PMD and Roslyn sort their rules into, and SpotBugs' and gosec's CWE.
    related = (f"{each.taxonomy[:20]} {each.id[:100].removeprefix('CWE-')}" for each in rule.relationships[:20])
    groups = " ".join((*related, str(rule.properties.category)[:100], str(rule.properties.ruleset)[:100]))
    implied = next((number for number, names in _GOSEC.items() if tool == "gosec" and name in names), 0)
    cwe = int(found[1]) if (found := tagged or _CWE.search(groups)) else implied
    classes = ", ".join([*([f"CWE-{cwe}"] if cwe else []), *([f"OWASP {owasp[1].upper()}"] if owasp else [])])
    words = " ".join(re.findall(r"[^\W_]+", re.split("[./]", name)[-1]))
    topic = "vulnerable dependency" if advisory else _TOPICS.get(cwe) or words
    if score is not None:
        return Rating(next((band for least, band in _BY_SCORE if score >= least), "low"), "security", topic, classes)
    # CodeQL gives its quality rules a CWE too.
    weakness = tagged and not re.search("correctness|reliability|maintainability", tags)
    if advisory or owasp or weakness or "security" in tags.lower():
        return Rating(_at_most_medium(severity) if tool == "zizmor" else severity, "security", topic, classes)
    if tool.startswith(SECURITY_TOOLS) or _SECURITY.search(name) or "security" in groups.lower():
        minor = tool in ("ruff", "zizmor") or name in ("G104", "S101", "B101")
        return Rating("low" if minor else _at_most_medium(severity), "security", topic, classes)
    if any(map(_BUG.search, (name, tags, groups))):
        return Rating(_at_most_medium(severity), "correctness", topic, classes)
    style = "naming convention" if _NAMING.search(name) else "formatting" if _FORMATTING.search(name) else ""
    return Rating("low", "complexity", style or "code style")


def advisory_id(tool: str, rule: SarifRule) -> str:
    """The published vulnerability that a rule stands for, if it is one."""
    name = rule.id[:200]
    found = _ADVISORY.search(name)
    # Semgrep has rules for code that are named after a CVE.
    if found and "." not in name[: found.start()]:
        return found[0].replace("_", "-")
    return name if _DEPENDENCY_SCANNERS.match(tool) else ""


def full_rule(tool: str, rule: SarifRule, result: SarifResult) -> str:
    """`gosec/G204` where a wrapper's rule is only `gosec`, so that two rules are not taken for one."""
    name = _innermost(tool, rule.id[:200], result.message.text)[1]
    return rule.id[:200] if name in rule.id else f"{rule.id}/{name}".lstrip("/")


def _innermost(tool: str, name: str, message: str) -> tuple[str, str]:
    """The linter that found it, and its rule. golangci-lint has the first as its rule and the second in its text."""
    while name and (wrapped := _WRAPPED.fullmatch(name)):
        tool, name = wrapped[1].lower(), wrapped[2] or ""
    if (not name or name in ("staticcheck", "stylecheck")) and (code := _LEADING_CODE.match(message)):
        name = code[1]
    return "gosec" if tool.startswith("golang") and re.fullmatch(r"G\d{3}", name) else tool, name


def score_of(rule: SarifRule, result: SarifResult) -> float | None:
    """The security severity from 0 to 10, if it has one. Semgrep writes a word where the others write a number."""
    given = str(result.properties.security_severity or rule.properties.security_severity).lower()
    if re.fullmatch(r"\d\d?(?:\.\d+)?", given):
        return float(given)
    return {"critical": 9.0, "high": 7.0, "medium": 4.0, "low": 1.0}.get(given)


def _at_most_medium(severity: Severity) -> Severity:
    return "low" if severity == "low" else "medium"
