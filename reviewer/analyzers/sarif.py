"""Other tools' SARIF results that touch the change, as claims."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten
from urllib.parse import unquote

from reviewer.analyzers.linters import AnalyzedFile, anchor
from reviewer.analyzers.report_files import locate
from reviewer.analyzers.sarif_log import Artifact, Location, SarifResult, SarifRule, SarifRun, read_runs
from reviewer.analyzers.sarif_rating import rate, score_of
from reviewer.domain.change import Subject
from reviewer.domain.errors import UsageError
from reviewer.domain.findings import Claim
from reviewer.privacy.masking import Masker

_ABSOLUTE = re.compile(r"/|\\|[A-Za-z][\w+.-]{0,20}:")
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\(\d+\)")
_CONFIDENCE = {"very-high": 0.95, "high": 0.85, "medium": 0.7, "low": 0.5}
_LONGEST_TITLE, _LONGEST_BODY, _DEEPEST_BASE = 120, 2000, 10


@dataclass(frozen=True)
class SarifFindings:
    claims: tuple[Claim, ...] = ()
    tools: tuple[str, ...] = ()
    """Those that finished, whether or not they found anything."""
    failures: tuple[str, ...] = ()


def read_sarif(reports: Sequence[Path], subject: Subject) -> SarifFindings:
    runs = [(report, run) for report in reports for run in read_runs(report)]
    unfinished = dict.fromkeys(_tool(run) for _, run in runs if not run.finished)
    return SarifFindings(
        claims=tuple(claim for report, run in runs for claim in _claims(run, report, subject)),
        tools=tuple(dict.fromkeys(_tool(run) for _, run in runs if _tool(run) not in unfinished)),
        failures=tuple(f"analyzer {tool} failed: its SARIF report says that it did not finish" for tool in unfinished),
    )


def _tool(run: SarifRun) -> str:
    """`Semgrep OSS` and `CodeQL command-line toolchain` are known by their first word."""
    name = "-".join(re.findall(r"[\w.]+", run.driver.name.lower()[:60])) or "sarif"
    return next((short for short in ("semgrep", "codeql") if name.startswith(short)), name)


def _claims(run: SarifRun, report: Path, subject: Subject) -> Iterator[Claim]:
    rules = {rule.id: rule for component in (*run.extensions, run.driver) for rule in component.rules}
    results = [(result, _rule(result, run, rules)) for result in run.results or () if result.stands]
    names = {place.artifact: _name(place.artifact, run) for result, rule in results for place in _places(result, rule)}
    paths = locate(set(names.values()), subject.head.paths(), report)
    changed = {file.path: file for file in subject.change.reviewable if file.added}
    sources: dict[str, AnalyzedFile] = {}
    for result, rule in results:
        for place in _places(result, rule):
            meant = paths[names[place.artifact]]
            file = next((changed[path] for path in meant if path in changed), None)
            # A result with no line is about the whole file, which is the change's doing only if the file is new.
            if file is None or (place.line is None and file.status not in ("added", "whole")):
                continue
            line = place.line or 1
            if (lines := anchor(file, line, place.end_line or line)) is None:
                continue
            if len(meant) > 1:
                raise UsageError(
                    f"The SARIF report {report} names a file that could be {meant[0]} or {meant[1]}: "
                    "run the tool from the repository's root."
                )
            if file.path not in sources:
                sources[file.path] = AnalyzedFile(file, subject.head.read(file.path) or "", None, subject.base)
            yield _claim(_tool(run), rule, result, sources[file.path], *lines)
            break


def _rule(result: SarifResult, run: SarifRun, rules: dict[str, SarifRule]) -> SarifRule:
    name = result.rule_id or result.referenced_id
    if not name and 0 <= result.rule_index < len(run.driver.rules):
        return run.driver.rules[result.rule_index]
    return rules.get(name) or SarifRule(id=name)


def _places(result: SarifResult, rule: SarifRule) -> Iterator[Location]:
    yield from result.locations
    # A change that feeds untrusted data to an old sink is the cause of that vulnerability.
    if score_of(rule, result) is not None:
        yield from (step.location for flow in result.code_flows for step in flow.steps)


def _name(artifact: Artifact, run: SarifRun) -> str:
    if not artifact.uri and 0 <= artifact.index < len(run.artifacts):
        artifact = run.artifacts[artifact.index].location
    uri = artifact.uri
    for _ in range(_DEEPEST_BASE):
        if _ABSOLUTE.match(uri) or artifact.uri_base_id not in run.original_uri_base_ids:
            break
        artifact = run.original_uri_base_ids[artifact.uri_base_id]
        uri = f"{artifact.uri.removesuffix('/')}/{uri}" if artifact.uri else uri
    return unquote(uri.removeprefix("file:"))


def _text(result: SarifResult, rule: SarifRule) -> str:
    message = result.message
    text = message.text or rule.message_strings.get(message.id, message).text or rule.id
    arguments = {f"{{{index}}}": value for index, value in enumerate(message.arguments)}
    text = re.sub(r"\{\d\d?\}", lambda slot: arguments.get(slot[0], slot[0]), text, count=20)
    # Masked first: a key that is cut short is no longer recognised.
    return _LINK.sub(r"\1", Masker()(text)[:_LONGEST_BODY]).strip()


def _claim(tool: str, rule: SarifRule, result: SarifResult, source: AnalyzedFile, line: int, end_line: int) -> Claim:
    rating, text = rate(tool, rule, result), _text(result, rule)
    title = shorten(re.split(r"\n|\. ", text)[0], _LONGEST_TITLE, placeholder="…").removesuffix(".")
    end_line = max(line, min(end_line, len(source.rows)))
    return Claim(
        source="tool",
        role=tool,
        path=source.file.path,
        line=line,
        end_line=end_line,
        severity=rating.severity,
        category=rating.category,
        title=title or f"Reported by {tool}",
        body="" if text.removesuffix(".") == title else text,
        evidence=source.quote(line, end_line),
        confidence=_CONFIDENCE.get(rule.properties.precision),
        topic=rating.topic,
        rule=rule.id,
        cwe=rating.cwe,
        url=rule.help_uri if rule.help_uri and rule.help_uri.startswith("https://") else "",
        placed=True,
    )
