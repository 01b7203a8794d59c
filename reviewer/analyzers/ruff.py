"""ruff's bug and security rules on changed Python files."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from pydantic import TypeAdapter

from reviewer.analyzers.places import is_fixture, is_sample
from reviewer.analyzers.programs import run_on
from reviewer.analyzers.ruff_rules import RULES, SYNTAX, UNDEFINED
from reviewer.analyzers.sources import Source
from reviewer.findings import Claim
from reviewer.values import Value

_ARGUMENTS = (
    *("check", "--isolated", "--no-cache", "--ignore-noqa", "--no-respect-gitignore", "--exit-zero"),
    # The newest grammar, since the project's own version is set in files that the change can edit.
    *("--target-version", "py315", "--output-format", "json"),
    *("--select", ",".join(code for code in RULES if code != SYNTAX), "."),
)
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


def wants(path: str) -> bool:
    """Stubs are left out: they never run, and name things before defining them."""
    return path.endswith((".py", ".pyw")) and not is_fixture(path)


def check(sources: Sequence[Source], program: Path, seconds: float) -> list[Claim]:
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
        if diagnostic.code in RULES:
            found[PurePath(diagnostic.filename).parent.name].append(diagnostic)
    return [
        claim
        for index, source in enumerate(sources)
        for claim in _claims(source, found[f"head{index}"], found[f"base{index}"])
    ]


def _claims(source: Source, found: Sequence[_Diagnostic], before: Sequence[_Diagnostic]) -> Iterator[Claim]:
    broken = next((each for each in found if each.code == SYNTAX), None)
    if broken:
        # A file that did not parse before is Python 2 or a template. Later errors only echo the first.
        if not any(each.code == SYNTAX for each in before):
            line = min(source.file.added, key=lambda added: abs(added - broken.location.row))
            yield _claim(source, broken, line, line)
        return
    # A name that the file already used without defining it is put there by whatever runs the file.
    said = {each.message for each in before if each.code == UNDEFINED}
    for each in found:
        lines = source.anchor(each.location.row, each.end_location.row)
        if lines and each.message not in said and not (RULES[each.code].cwe and is_sample(source.file.path)):
            if each.code == UNDEFINED:
                said.add(each.message)
            yield _claim(source, each, *lines)


def _claim(source: Source, diagnostic: _Diagnostic, line: int, end_line: int) -> Claim:
    rule = RULES[diagnostic.code]
    evidence = source.quote(line, end_line)
    body, confidence = rule.consequence, {"high": 0.95, "medium": 0.75}.get(rule.severity, 0.5)
    if _SUPPRESSED.search(evidence):
        body += " A suppression comment marks it as deliberate; a change cannot waive its own findings."
        confidence = 0.4
    return Claim(
        source="analyzer",
        role="ruff",
        path=source.file.path,
        line=line,
        end_line=end_line,
        severity=rule.severity,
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
