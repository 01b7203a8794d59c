"""The ruff rules that are run. `high` is kept for code that fails whenever it is reached."""

from reviewer.analyzers.linters import AnalyzerRule
from reviewer.domain.findings import Severity


def _bug(codes: str, severity: Severity, topic: str, consequence: str) -> dict[str, AnalyzerRule]:
    return dict.fromkeys(codes.split(), AnalyzerRule(severity, "correctness", topic, consequence))


def _risk(codes: str, cwe: int, topic: str, consequence: str, severity: Severity = "medium") -> dict[str, AnalyzerRule]:
    """Whether the input is trusted cannot be seen from one line, so no security rule blocks on its own."""
    return dict.fromkeys(codes.split(), AnalyzerRule(severity, "security", topic, consequence, f"CWE-{cwe}"))


SYNTAX = "invalid-syntax"
UNDEFINED = "F821"
RULES: dict[str, AnalyzerRule] = {
    **_bug(
        f"{SYNTAX} F404 F407 F622 F701 F702 F704 F706 F707 PLE0115 PLE0117 PLE0118 PLE1700",
        "high",
        "syntax error",
        "Python refuses to compile this file, so importing it fails.",
    ),
    **_bug(
        UNDEFINED,
        "high",
        "undefined name",
        "Nothing in this file defines or imports it, so reaching this line raises `NameError`.",
    ),
    **_bug(
        "F823",
        "high",
        "undefined name",
        "The later assignment makes the name local, so this read raises `UnboundLocalError`.",
    ),
    **_bug(
        "F501 F502 F503 F505 F506 F507 F508 F509 F521 F524 F525",
        "high",
        "broken format string",
        "The format string and its arguments do not fit, so this line raises an exception.",
    ),
    **_bug(
        "B016 PLE0100 PLE0241 PLE1132 PLW1501 PLW0245",
        "high",
        "runtime error",
        "Python raises an error when this code runs.",
    ),
    **_bug(
        "F633 F901 PLE0237 PLE0302 PLE0303 PLE0304 PLE0305 PLE0307 PLE0308 PLE0309 "
        "PLE0101 PLE1300 PLE0604 PLE0605 PLE0643 PLE1142 PLE1307 PLE1507 RUF016",
        "medium",
        "runtime error",
        "This is likely to raise an unintended exception when it runs.",
    ),
    **_bug(
        "F822", "medium", "undefined name", "`from module import *` fails on a name that the module does not define."
    ),
    **_bug(
        "PLE1205 PLE1206",
        "medium",
        "broken format string",
        "With the standard `logging` module, the record is lost and a logging error is printed.",
    ),
    **_bug("F504 F522 F523", "low", "broken format string", "The value never appears in the text."),
    **_bug(
        "F631 F634 PLW0129 PLW0177",
        "medium",
        "constant condition",
        "The outcome never depends on the values, so this checks nothing.",
    ),
    **_bug(
        "F632", "medium", "identity comparison", "`is` compares identity, so equal values can compare as different."
    ),
    **_bug("F601 F602 B035", "medium", "duplicate key", "Only the last value for the key survives."),
    **_bug("F811", "medium", "shadowed definition", "The earlier definition is replaced before it is ever used."),
    **_bug(
        "B002 B015 PLW0133 RUF034",
        "medium",
        "statement without effect",
        "An `assert`, `raise`, assignment or different value is probably missing.",
    ),
    **_bug(
        "B006 B039 RUF024",
        "medium",
        "mutable default",
        "One object is shared by every use, so a change to it leaks into the next.",
    ),
    **_bug(
        "B012 B025 B029 B030",
        "medium",
        "exception handling",
        "An exception is swallowed, or misses the handler meant for it.",
    ),
    **_bug("B003", "medium", "env variable", "Child processes keep the old environment."),
    **_bug(
        "B005 PLE1310", "medium", "string stripping", "`strip` removes a set of characters, not a prefix or suffix."
    ),
    **_bug("B031", "medium", "exhausted iterator", "The group is empty the second time that it is read."),
    **_bug("PLW2101", "medium", "race condition", "Each caller locks a lock of its own, so nothing is excluded."),
    **_bug(
        "RUF006",
        "medium",
        "dangling task",
        "The event loop holds tasks weakly, so this one can vanish before it finishes.",
    ),
    **_bug("ASYNC210 ASYNC212 ASYNC251", "medium", "blocking call", "It stalls every other task on the event loop."),
    **_bug("T100", "medium", "leftover debugger", "The program stops here and waits for a terminal."),
    **_bug("S113", "low", "missing timeout", "A server that never answers hangs this call for ever."),
    **_risk(
        "S608 S610 S611",
        89,
        "sql injection",
        "If an outside value reaches this string, it can rewrite the query. Pass values as parameters.",
    ),
    **_risk(
        "S602 S605",
        78,
        "command injection",
        "If an outside value reaches this command, the shell runs it. Pass a list of arguments, without a shell.",
    ),
    **_risk("S102 S307", 95, "code injection", "If an outside value reaches this call, it runs as Python."),
    **_risk(
        "S301 S302 S506", 502, "unsafe deserialization", "Loading data from an untrusted source this way can run code."
    ),
    **_risk(
        "S323 S501 S507", 295, "certificate validation disabled", "Anyone on the network path can pose as the server."
    ),
    **_risk(
        "S304 S305 S502 S503 S505",
        327,
        "weak cryptography",
        "This cipher, mode, protocol or key size no longer protects data.",
    ),
    **_risk(
        "S303 S324",
        328,
        "weak hash",
        "It is unfit for passwords and signatures. For a plain checksum, pass `usedforsecurity=False`.",
        "low",
    ),
    **_risk("S701", 79, "xss", "If these templates produce HTML, values reach the page unescaped.", "low"),
    **_risk("S308 S704", 79, "xss", "If an outside value reaches this string, it reaches the page unescaped."),
    **_risk("S201", 489, "debug mode", "The debugger lets any visitor run code on the server."),
    **_risk("S202", 22, "path traversal", 'An archive can write outside the target folder. Pass `filter="data"`.'),
    **_risk("S103", 732, "file permission", "Other users of the machine can change or run the file."),
    **_risk("S306", 377, "insecure temporary file", "Another process can take the name before the file is created."),
    **_risk(
        "PLE2502", 1007, "hidden characters", "Direction controls can make code read differently from how it runs."
    ),
}
