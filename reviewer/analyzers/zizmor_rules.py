"""The zizmor audits that are reported. Each depends on who can start the workflow, so none is `high` by itself."""

from reviewer.analyzers.rules import AnalyzerRule
from reviewer.domain.findings import Severity


def _audit(severity: Severity, topic: str, cwe: int, consequence: str) -> AnalyzerRule:
    return AnalyzerRule(severity, "security", topic, consequence, f"CWE-{cwe}")


RULES = {
    "template-injection": _audit(
        "medium",
        "script injection",
        94,
        "The value is pasted into the script before it runs, so whoever sets it can run commands with the job's "
        "token. Pass it through `env:` and quote the variable.",
    ),
    "dangerous-triggers": _audit(
        "medium",
        "privileged trigger",
        269,
        "This trigger gives secrets and a write token to runs that a fork starts. No step may run the fork's code.",
    ),
    "dangerous-checkout": _audit(
        "medium",
        "untrusted checkout",
        829,
        "A fork's code is checked out in a job that holds secrets; any step that builds or runs it hands them over.",
    ),
    "github-env": _audit(
        "medium", "script injection", 94, "If a fork controls what is written here, it controls the later steps."
    ),
    "insecure-commands": _audit(
        "medium", "script injection", 77, "Any logged text can then set variables for the later steps."
    ),
    "bot-conditions": _audit(
        "medium",
        "spoofable authorization",
        290,
        "`github.actor` is whoever acted last, not the author. Test `github.event.pull_request.user.login`.",
    ),
    "unsound-condition": _audit(
        "medium", "constant condition", 571, "The condition is read as a non-empty string, so it is always true."
    ),
    "unsound-contains": _audit(
        "medium", "bypassable condition", 697, "`contains` on a string matches any part of it. Use a list."
    ),
    "unsound-ternary": _audit(
        "medium", "constant condition", 571, "The middle value is falsy, so the expression always gives the last one."
    ),
    "hardcoded-container-credentials": _audit(
        "medium", "hardcoded credential", 798, "Take the password from `secrets`."
    ),
    "overprovisioned-secrets": _audit(
        "medium", "secret exposure", 200, "Every secret reaches the runner. Name the ones that are needed."
    ),
    "unredacted-secrets": _audit("medium", "secret exposure", 532, "A part of a secret is not masked in the log."),
    "typosquat-uses": _audit(
        "medium", "supply chain", 829, "The name is close to that of a well-known action. Check its spelling."
    ),
    "insecure-url-scheme": _audit(
        "medium", "cleartext transport", 319, "Anyone on the network path can change what is fetched."
    ),
    "excessive-permissions": _audit(
        "low", "token permission", 250, "Give each job only the `permissions:` that it needs."
    ),
    "secrets-inherit": _audit(
        "low", "secret exposure", 200, "The called workflow gets every secret. Name the ones that it needs."
    ),
    "unpinned-uses": _audit("low", "supply chain", 829, "Its owner can move the tag to other code. Pin a commit SHA."),
}
