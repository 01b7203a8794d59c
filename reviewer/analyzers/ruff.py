"""ruff's bug and security rules on changed Python files."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path, PurePath

from pydantic import TypeAdapter

from reviewer.analyzers.linters import AnalyzedFile, AnalyzerError, run_on
from reviewer.analyzers.ruff_false_positives import Excuses
from reviewer.analyzers.ruff_rules import RULES, SYNTAX, UNDEFINED
from reviewer.domain.findings import Claim
from reviewer.domain.paths import is_fixture, is_sample
from reviewer.domain.values import Value

_ARGUMENTS = (
    *("check", "--isolated", "--no-cache", "--ignore-noqa", "--no-respect-gitignore", "--exit-zero"),
    # The newest grammar, since the project's own version is set in files that the change can edit.
    *("--target-version", "py315", "--output-format", "json"),
    *("--select", ",".join(code for code in RULES if code != SYNTAX), "."),
)
# Importing a debugger does not start it, and a constant command cannot be injected into.
_HARMLESS = re.compile(r"^Import for `|seems safe")
_SUPPRESSED = re.compile(r"#\s?(?:noqa|nosec|ruff: ?ignore)", re.I)


class _Point(Value):
    row: int
    column: int


class _Diagnostic(Value):
    filename: str
    code: str
    message: str
    location: _Point
    end_location: _Point
    url: str | None = None

    @property
    def quoted(self) -> str:
        return self.message.partition("`")[2].partition("`")[0]


def wants(path: str) -> bool:
    """Stubs are left out: they never run, and name things before defining them."""
    return path.endswith((".py", ".pyw")) and not is_fixture(path)


def check(sources: Sequence[AnalyzedFile], program: Path, seconds: float) -> list[Claim]:
    files = {}
    for index, source in enumerate(sources):
        # `__path__` and the submodules in `__all__` are defined only in a package.
        name = "__init__.py" if source.file.path.endswith("__init__.py") else "module.py"
        files[f"head{index}/{name}"] = source.text
        if source.old_text is not None:
            files[f"base{index}/{name}"] = source.old_text
    output = run_on(files, program, _ARGUMENTS, codes=(0,), seconds=seconds)
    found = defaultdict(list)
    for diagnostic in TypeAdapter(list[_Diagnostic]).validate_json(output.stdout):
        # ruff reports its own panics as diagnostics.
        if diagnostic.code not in RULES:
            raise AnalyzerError("it gave up on a file")
        found[PurePath(diagnostic.filename).parent.name].append(diagnostic)
    return [
        claim
        for index, source in enumerate(sources)
        for claim in _claims(source, found[f"head{index}"], found[f"base{index}"])
    ]


def _claims(source: AnalyzedFile, found: Sequence[_Diagnostic], before: Sequence[_Diagnostic]) -> Iterator[Claim]:
    if not found:
        return
    excuses = Excuses(source, {each.quoted for each in before if each.code == UNDEFINED})
    # Python ends a line at a lone CR too, and git does not. This is git's number for each of ruff's rows.
    line_of = [0, *accumulate((end != "\r" for end in re.findall(r"\r\n|\r|\n", f"{source.text}\n")), initial=1)]
    broken = next((each for each in found if each.code == SYNTAX), None)
    if broken:
        # A file that did not parse before is Python 2 or a template. Later errors only echo the first.
        if not any(each.code == SYNTAX for each in before):
            line = min(source.file.added, key=lambda added: abs(added - line_of[broken.location.row]))
            yield _claim(source, broken, (line, line), excuses)
        return
    said = set()
    for each in found:
        lines = source.anchor(line_of[each.location.row], line_of[each.end_location.row])
        if lines is None or _is_noise(each, source.file.path):
            continue
        # A comparison under `pytest.raises` is there to raise.
        if each.code == "B015" and excuses.is_guarded(lines[0]):
            continue
        claim = _claim(source, each, lines, excuses)
        if each.code != UNDEFINED or (claim.title, claim.severity) not in said:
            said.add((claim.title, claim.severity))
            yield claim


def _is_noise(diagnostic: _Diagnostic, path: str) -> bool:
    """Tests do unsafe things with inputs of their own."""
    rule = RULES[diagnostic.code]
    unsafe = rule.category == "security" or rule.severity == "low" or rule.topic == "mutable default"
    return (unsafe and is_sample(path)) or _HARMLESS.search(diagnostic.message) is not None


def _claim(source: AnalyzedFile, diagnostic: _Diagnostic, lines: tuple[int, int], excuses: Excuses) -> Claim:
    rule = RULES[diagnostic.code]
    evidence = source.quote(*lines)
    severity, body = rule.severity, rule.consequence
    confidence = {"high": 0.95, "medium": 0.75}.get(severity, 0.5)
    if diagnostic.code == UNDEFINED:
        excuse = excuses.for_name(diagnostic.quoted, lines[0])
    elif diagnostic.code == SYNTAX:
        excuse = excuses.for_syntax(lines[0])
    else:
        excuse = excuses.for_error(lines[0]) if severity == "high" else ""
    if excuse:
        severity, body, confidence = "medium", f"{body} {excuse}", 0.5
    if _SUPPRESSED.search(evidence):
        body += " A suppression comment marks it as deliberate; a change cannot waive its own findings."
        confidence = 0.4
    return Claim(
        source="analyzer",
        role="ruff",
        path=source.file.path,
        line=lines[0],
        end_line=lines[1],
        severity=severity,
        category=rule.category,
        title=f"Syntax error: {diagnostic.message}" if diagnostic.code == SYNTAX else diagnostic.message,
        body=body,
        evidence=evidence,
        confidence=confidence,
        topic=rule.topic,
        rule=diagnostic.code,
        cwe=rule.cwe,
        url=diagnostic.url or "",
        placed=True,
    )
