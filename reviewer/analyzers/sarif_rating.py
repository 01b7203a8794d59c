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
_SECURITY = re.compile(r"security|injection|\bxss\b|^S\d{3}$|no-(?:implied-)?eval|no-new-func", re.I)
_BUG = re.compile(
    r"correctness|reliability|^(?:B|PLE|ASYNC)\d+$|syntax|rules-of-hooks|use-isnan|valid-typeof|a11y"
    r"|no-(?:undef$|unreachable|dupe-|const-assign|self-compare|unsafe-(?:finally|negation|optional)|floating-prom)"
)
_NAMING = re.compile(r"^N\d{3}$|^E74\d$|naming|camel-?case|invalid-name|id-match|new-cap|filename-case", re.I)
_FORMATTING = re.compile(
    r"^(?:E[1235]\d\d|W[1235]\d\d|I001|Q00\d|COM8\d\d)$|prettier|stylistic|formatting|gofmt|indent|spacing|spaces"
    r"|^(?:semi|quotes|max-len|eol-last|comma-dangle|brace-style)$"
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
    # These two also run built in, where the code around a hit decides whether it blocks.
    known = {"ruff": ruff_rules.RULES, "zizmor": zizmor.RULES}.get(tool, {}).get(rule.id.removeprefix("zizmor/"))
    if known:
        return Rating(_advisory(known.severity), known.category, known.topic, known.cwe)
    tags = " ".join((*rule.properties.tags, *result.properties.tags))
    severity = _BY_LEVEL[result.level or (rule.level if result.kind == "fail" else "none")]
    cwe, owasp, score = _CWE.search(tags), _OWASP.search(tags), score_of(rule, result)
    classes = ", ".join([*([f"CWE-{cwe[1]}"] if cwe else []), *([f"OWASP {owasp[1].upper()}"] if owasp else [])])
    topic = _TOPICS.get(int(cwe[1]) if cwe else 0) or " ".join(re.findall(r"[^\W_]+", re.split("[./]", rule.id)[-1]))
    if score is not None:
        return Rating(next((name for least, name in _BY_SCORE if score >= least), "low"), "security", topic, classes)
    # CodeQL gives its quality rules a CWE too.
    if owasp or "security" in tags.lower() or (cwe and not re.search("correctness|reliability|maintainability", tags)):
        return Rating(_advisory(severity) if tool == "zizmor" else severity, "security", topic, classes)
    if tool.startswith(SECURITY_TOOLS) or _SECURITY.search(rule.id):
        return Rating("low" if tool in ("ruff", "zizmor") else _advisory(severity), "security", topic, classes)
    if _BUG.search(rule.id) or _BUG.search(tags):
        return Rating(_advisory(severity), "correctness", topic, classes)
    style = "naming convention" if _NAMING.search(rule.id) else "formatting" if _FORMATTING.search(rule.id) else ""
    return Rating("low", "complexity", style or "code style")


def score_of(rule: SarifRule, result: SarifResult) -> float | None:
    """Semgrep writes a word where the others write a number."""
    given = str(result.properties.security_severity or rule.properties.security_severity).lower()
    if re.fullmatch(r"\d\d?(?:\.\d+)?", given):
        return float(given)
    return {"critical": 9.0, "high": 7.0, "medium": 4.0, "low": 1.0}.get(given)


def _advisory(severity: Severity) -> Severity:
    return "low" if severity == "low" else "medium"
