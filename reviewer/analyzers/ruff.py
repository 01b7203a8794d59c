"""ruff's bug and security rules on changed Python files."""

import re
import sys
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import accumulate
from pathlib import Path, PurePath
from posixpath import dirname

from pydantic import TypeAdapter

from reviewer.analyzers.linters import AnalyzedFile, AnalyzerError, run_on
from reviewer.analyzers.python_hosts import SURELY_PROVIDED
from reviewer.analyzers.ruff_false_positives import RuffFalsePositives
from reviewer.analyzers.ruff_rules import RULES, SYNTAX, UNDEFINED
from reviewer.domain.change import Tree, read_if_here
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
_OUTSIDE_A_FUNCTION = ("F704", "F706")
_NEVER_PROVIDED = {"self", "np", "pd", "unicode", "basestring", "long", "xrange", "raw_input", "reduce", "unichr"}
_SIBLINGS, _SIBLINGS_A_NAME = 200, 20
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
    """Whether ruff checks the file. Stubs are left out: they never run, and name things before defining them."""
    return path.endswith((".py", ".pyw")) and not is_fixture(path)


def check(sources: Sequence[AnalyzedFile], program: Path, seconds: float) -> list[Claim]:
    files = {}
    for index, source in enumerate(sources):
        # `__path__` and the submodules in `__all__` are defined only in a package.
        name = "__init__.py" if source.file.path.endswith("__init__.py") else "module.py"
        files[f"head{index}/{name}"] = source.text
        if source.old_text is not None:
            files[f"base{index}/{name}"] = source.old_text
    found = _diagnose(files, program, seconds)
    undefined = {
        source.file.path: names
        for index, source in enumerate(sources)
        if (names := _added_undefined(source, found[f"head{index}"]))
    }
    nearby = _undefined_nearby(undefined, sources[0].base, program, seconds) if undefined else {}
    return [
        claim
        for index, source in enumerate(sources)
        for claim in _claims(source, found[f"head{index}"], found[f"base{index}"], nearby.get(source.file.path, ()))
    ]


def _diagnose(files: Mapping[str, str], program: Path, seconds: float) -> defaultdict[str, list[_Diagnostic]]:
    """By the folder that each file was put in."""
    output = run_on(files, program, _ARGUMENTS, codes=(0,), seconds=seconds)
    found = defaultdict(list)
    for diagnostic in TypeAdapter(list[_Diagnostic]).validate_json(output.stdout):
        # ruff reports its own panics as diagnostics.
        if diagnostic.code not in RULES:
            raise AnalyzerError("it gave up on a file")
        found[PurePath(diagnostic.filename).parent.name].append(diagnostic)
    return found


def _added_undefined(source: AnalyzedFile, found: Sequence[_Diagnostic]) -> set[str]:
    """The undefined names on added lines, less those that nearly always mean a forgotten import or Python 2."""
    names = {each.quoted for each in found if each.code == UNDEFINED and each.location.row in source.file.added}
    return names - sys.stdlib_module_names - _NEVER_PROVIDED - SURELY_PROVIDED


def _undefined_nearby(
    undefined: Mapping[str, set[str]], base: Tree, program: Path, seconds: float
) -> dict[str, set[str]]:
    """Of each file's names, those that the base's files in its folder leave undefined too.

    A program that runs those files, such as SCons, probably defines them.
    """
    folders = {dirname(path) for path in undefined}
    siblings = [path for path in base.paths() if dirname(path) in folders and wants(path)]
    holders = base.mentions(set().union(*undefined.values()), siblings)
    chosen = list(dict.fromkeys(path for paths in holders.values() for path in paths[:_SIBLINGS_A_NAME]))[:_SIBLINGS]
    files = {f"{index}/module.py": read_if_here(base, path) or "" for index, path in enumerate(chosen)}
    by_folder: dict[str, set[str]] = defaultdict(set)
    for index, found in _diagnose(files, program, seconds).items() if files else ():
        by_folder[dirname(chosen[int(index)])] |= {each.quoted for each in found if each.code == UNDEFINED}
    return {path: names & by_folder[dirname(path)] for path, names in undefined.items()}


def _claims(
    source: AnalyzedFile, found: Sequence[_Diagnostic], before: Sequence[_Diagnostic], nearby: Container[str]
) -> Iterator[Claim]:
    if not found:
        return
    doubts = RuffFalsePositives(source, {each.quoted for each in before if each.code == UNDEFINED}, nearby)
    # Python ends a line at a lone CR too, and git does not. This is git's number for each of ruff's rows.
    line_of = [0, *accumulate((end != "\r" for end in re.findall(r"\r\n|\r|\n", f"{source.text}\n")), initial=1)]
    broken = next((each for each in found if each.code == SYNTAX), None)
    if broken:
        # A file that did not parse before is Python 2 or a template. Later errors only echo the first.
        # In an encoding other than UTF-8, a byte of a character can read as a backslash.
        if source.file.is_utf8 and not any(each.code == SYNTAX for each in before):
            line = min(source.file.added, key=lambda added: abs(added - line_of[broken.location.row]))
            yield _claim(source, broken, (line, line), doubts)
        return
    said = set()
    for each in found:
        lines = source.anchor(line_of[each.location.row], line_of[each.end_location.row])
        if lines is None or _is_noise(each, source.file.path):
            continue
        # A comparison under `pytest.raises` is there to raise.
        if each.code == "B015" and doubts.is_guarded(lines[0]):
            continue
        claim = _claim(source, each, lines, doubts)
        if each.code != UNDEFINED or (claim.title, claim.severity) not in said:
            said.add((claim.title, claim.severity))
            yield claim


def _is_noise(diagnostic: _Diagnostic, path: str) -> bool:
    """Whether the hit is not worth reporting, such as a name that a host program defines, or unsafe code in a test."""
    if diagnostic.code == UNDEFINED:
        return diagnostic.quoted in SURELY_PROVIDED
    rule = RULES[diagnostic.code]
    unsafe = rule.category == "security" or rule.severity == "low" or rule.topic == "mutable default"
    return (unsafe and is_sample(path)) or _HARMLESS.search(diagnostic.message) is not None


def _claim(source: AnalyzedFile, diagnostic: _Diagnostic, lines: tuple[int, int], doubts: RuffFalsePositives) -> Claim:
    rule = RULES[diagnostic.code]
    evidence = source.quote(*lines)
    severity, body = rule.severity, rule.consequence
    confidence = {"high": 0.95, "medium": 0.75}.get(severity, 0.5)
    if diagnostic.code == UNDEFINED:
        doubt = doubts.for_name(diagnostic.quoted, lines[0])
    elif diagnostic.code == SYNTAX:
        doubt = doubts.for_syntax(lines[0], diagnostic.location.row)
    elif diagnostic.code in _OUTSIDE_A_FUNCTION:
        doubt = doubts.for_top_level(lines[0])
    else:
        doubt = doubts.for_error(lines[0]) if severity == "high" else ""
    if doubt:
        severity, body, confidence = "medium", f"{body} {doubt}", 0.5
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
