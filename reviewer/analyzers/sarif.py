"""Other tools' SARIF results that touch the change, as claims."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from textwrap import shorten
from typing import NamedTuple

from reviewer.analyzers.linters import anchor
from reviewer.analyzers.report_files import RepositoryPaths, excerpt, locate
from reviewer.analyzers.sarif_log import Location, SarifResult, SarifRule, SarifRun, read_runs
from reviewer.analyzers.sarif_outcome import outcome_of
from reviewer.analyzers.sarif_packages import (
    AddedPackage,
    ChangedPackages,
    NamedPackage,
    Origin,
    is_dockerfile,
    named_packages,
)
from reviewer.analyzers.sarif_rating import Rating, advisory_id, full_rule, rate, score_of
from reviewer.domain.change import FileChange, Subject, read_if_here, split_lines
from reviewer.domain.errors import UsageError
from reviewer.domain.findings import RANK, Claim
from reviewer.domain.measurements import SECURITY_TOOLS
from reviewer.domain.plural import first_few
from reviewer.privacy.masking import Masker

_LINK = re.compile(r"\[([^\[\]]{1,200})\]\(\d+\)")
_QUOTED = re.compile(r"""(?<!\w)['"`]([\w./:@-]{3,100})['"`]""")
_INSTRUCTION = re.compile(r"\b(?:USER|HEALTHCHECK|FROM|WORKDIR|ENTRYPOINT|EXPOSE)\b")
_ALWAYS_HAS_A_LINE = ("bandit", "brakeman", "codeql", "gitleaks", "gosec", "semgrep", "snykcode", "zizmor")
_CONFIDENCE = {"very-high": 0.95, "high": 0.85, "medium": 0.7, "low": 0.5}
_LONGEST_TITLE, _LONGEST_BODY, _MOST_LISTED = 120, 2000, 30


@dataclass(frozen=True)
class SarifFindings:
    claims: tuple[Claim, ...] = ()
    tools: tuple[str, ...] = ()
    """Those that finished, whether or not they found anything."""
    failures: tuple[str, ...] = ()


def read_sarif(reports: Sequence[Path], subject: Subject) -> SarifFindings:
    code = _ChangedCode(subject)
    claims: list[Claim] = []
    tools: dict[str, None] = {}
    causes: dict[str, str] = {}
    for report in reports:
        for run in read_runs(report):
            reader = _RunReader(run, report, code)
            claims += reader.claims()
            tools[run.tool] = None
            if cause := reader.failure():
                causes.setdefault(run.tool, cause)
    return SarifFindings(
        claims=tuple(claims),
        tools=tuple(tool for tool in tools if tool not in causes),
        failures=tuple(f"analyzer {tool} failed: {cause}" for tool, cause in causes.items()),
    )


class _Spot(NamedTuple):
    path: str
    line: int = 0
    """0 where it cannot be told whether the change brought the result."""
    end_line: int = 0
    package: NamedPackage | None = None


@dataclass(frozen=True)
class _Hit:
    result: SarifResult
    rule: SarifRule
    tool: str

    @cached_property
    def text(self) -> str:
        message = self.result.message
        text = message.text or self.rule.message_strings.get(message.id, message).text or self.rule.summary
        arguments = {f"{{{index}}}": value for index, value in enumerate(message.arguments[:100])}
        return re.sub(r"\{\d\d?\}", lambda slot: arguments.get(slot[0], slot[0]), text[:20_000], count=20)

    @cached_property
    def body(self) -> str:
        # Masked first: a key that is cut short is no longer recognised.
        return _LINK.sub(r"\1", Masker()(self.text[:20_000] or self.rule.id)[:_LONGEST_BODY]).strip()

    @cached_property
    def rating(self) -> Rating:
        return rate(self.tool, self.rule, self.result)

    @cached_property
    def packages(self) -> list[NamedPackage]:
        return named_packages(self.result, self.rule, self.text, advisory=bool(self.advisory))

    @cached_property
    def advisory(self) -> str:
        return advisory_id(self.tool, self.rule)

    def title(self, package: NamedPackage | None = None) -> str:
        if package := package or next((each for each in self.packages if each.certain), None):
            return excerpt(f"{self.advisory or self.rule.id} in {package.name} {package.version}", _LONGEST_TITLE)
        # Trivy's message opens with the file's name.
        text = excerpt(self.rule.summary) if self.rule.summary and self.body.startswith("Artifact: ") else self.body
        text = text if self.advisory in text[:40] else f"{self.advisory}: {text}"
        return shorten(re.split(r"\n|\. ", text)[0], _LONGEST_TITLE, placeholder="…").removesuffix(".")

    def places(self) -> Iterator[Location]:
        yield from self.result.locations
        # A change that feeds untrusted data to an old sink is the cause of that vulnerability.
        if self.result.code_flows and score_of(self.rule, self.result) is not None:
            yield from (step.location for flow in self.result.code_flows for step in flow.steps)

    def has_line(self, place: Location) -> bool:
        """Whether the location's line is real.

        Code scanning demands a line, so scanners that have none write 1. A linter's line 1 is real.
        """
        if place.line != 1 or (place.end_line or 1) > 1:
            return (place.line or 0) > 0
        exact = (place.end_column or 1) > 1 or self.tool.startswith(_ALWAYS_HAS_A_LINE)
        scanned = self.tool.startswith(SECURITY_TOOLS) or score_of(self.rule, self.result) is not None
        return not (self.advisory or self.packages) and (exact or not scanned)


class _ChangedCode:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self.files = {file.path: file for file in subject.change.reviewable if file.hunks and file.status != "deleted"}
        self.paths = RepositoryPaths(subject.head.paths())
        self.packages = ChangedPackages(subject)
        self._rows: dict[str, list[str]] = {}

    def rows(self, path: str) -> list[str]:
        if path not in self._rows:
            self._rows[path] = split_lines(read_if_here(self._subject.head, path) or "")
        return self._rows[path]

    def by_line(self, hit: _Hit, file: FileChange, line: int, end_line: int) -> _Spot | None:
        if lines := anchor(file, line, end_line):
            return _Spot(file.path, *lines)
        # A block of configuration also turns unsafe by losing a line.
        if end_line > line and hit.tool.startswith(SECURITY_TOOLS) and not hit.packages:
            return next((_Spot(file.path, x.new, x.new) for x in file.lines("-") if line < x.new <= end_line), None)
        return None

    def by_name(self, hit: _Hit, file: FileChange, place: Location) -> _Spot | None:
        """For a result about a whole file: where the change brings or removes something that the result names."""
        if file.status in ("added", "whole"):
            return _Spot(file.path, 1, 1)
        text, rows = hit.text[:_LONGEST_BODY], self.rows(file.path)
        instructions = _INSTRUCTION.findall(text) if is_dockerfile(file.path) else []
        words = [*instructions, *_QUOTED.findall(text)]
        names = [re.compile(rf"(?<![\w-]){re.escape(word)}(?![\w-])") for word in dict.fromkeys(words[:10])]
        if place.line == 1 and rows and any(name.search(rows[0]) for name in names):
            return self.by_line(hit, file, 1, 1)
        for name in names:
            added, removed = ([line.new for line in file.lines(kind) if name.search(line.text)] for kind in "+-")
            if bool(added) != bool(removed) and sum(bool(name.search(row)) for row in rows) == len(added):
                line = max(1, min((added or removed)[0], len(rows)))
                return _Spot(file.path, line, line)
        return _Spot(file.path, 1, 1) if place.line == 1 and 1 in file.added and not instructions else _Spot(file.path)


class _RunReader:
    def __init__(self, run: SarifRun, report: Path, code: _ChangedCode) -> None:
        self._run, self._report, self._code = run, report, code
        self._outcome = outcome_of(run)
        names = {run.name_of(place.artifact) for hit in self._hits() for place in hit.places()}
        self._paths = locate(names | self._outcome.unread.keys(), code.paths, report)

    def failure(self) -> str:
        """Why the run says too little about the change, if it does."""
        unread = (
            f"it could not read {path} ({cause})" for path, cause in self._unread() if not self._outcome.claims_success
        )
        return self._outcome.crash or next(unread, "")

    def claims(self) -> Iterator[Claim]:
        together: dict[_Spot, list[_Hit]] = defaultdict(list)
        for hit in self._hits():
            if spot := self._spot(hit):
                if spot.package or not spot.line:
                    together[spot].append(hit)
                else:
                    yield self._claim(hit, spot)
        for spot, hits in together.items():
            yield self._joint_claim(sorted(hits, key=lambda hit: (-RANK[hit.rating.severity], hit.rule.id)), spot)
        for path, cause in self._unread() if self._outcome.claims_success else ():
            yield self._remark(path, f"{self._run.tool} could not read this file", cause)
        if self._outcome.complaint:
            yield self._remark(self._report.name, f"{self._run.tool} finished with an error", self._outcome.complaint)

    def _hits(self) -> Iterator[_Hit]:
        run = self._run
        return (_Hit(result, run.rule_of(result), run.tool) for result in run.results() if result.stands)

    def _unread(self) -> Iterator[tuple[str, str]]:
        unread = self._outcome.unread.items()
        return ((path, cause) for name, cause in unread for path in self._paths[name] if path in self._code.files)

    def _spot(self, hit: _Hit) -> _Spot | None:
        """None for a result that the change did not bring."""
        untied = None
        for place in list(hit.places()) or [Location()]:
            name = self._run.name_of(place.artifact)
            meant = self._paths.get(name, ())
            for path in meant or [None]:
                spot = self._spot_in(hit, place, path, name)
                if spot and spot.line and len(meant) > 1 and not spot.package:
                    raise UsageError(
                        f"The SARIF report {self._report} names a file that could be {meant[0]} or {meant[1]}: "
                        "run the tool from the repository's root."
                    )
                if spot and spot.line:
                    return spot
                untied = untied or spot
        return untied

    def _spot_in(self, hit: _Hit, place: Location, path: str | None, name: str) -> _Spot | None:
        file, has_line = self._code.files.get(path or ""), hit.has_line(place)
        if has_line and file is None and not hit.advisory:
            return None
        stated = next((each for each in hit.packages if each.certain), None)
        line = place.line or 1
        if has_line and file and (spot := self._code.by_line(hit, file, line, place.end_line or line)):
            return spot._replace(package=stated)
        if hit.packages or hit.advisory:
            origin = self._code.packages.origin(hit.packages, path)
            if isinstance(origin, AddedPackage):
                return _Spot(origin.path, origin.line, origin.line, origin.package)
            if file and file.status in ("added", "whole"):
                return _Spot(file.path, 1, 1, stated)
            return None if has_line or origin is Origin.EARLIER else _Spot(path or self._report.name)
        if has_line or (path and not file):
            return None
        if file:
            return self._code.by_name(hit, file, place)
        # An image, a setting or the repository as a whole. A linter's foreign file is build output.
        return _Spot(self._report.name) if not name or hit.rating.category == "security" else None

    def _joint_claim(self, hits: Sequence[_Hit], spot: _Spot) -> Claim:
        """One upgrade answers all of a package's advisories, and results that may be old get one line between them."""
        lead = hits[0]
        claim = self._claim(lead, spot)
        if len(hits) > 1:
            listed = list(dict.fromkeys(f"{hit.title(spot.package)} ({hit.rating.severity})" for hit in hits[1:1000]))
            names = [excerpt(name, 40) for name in dict.fromkeys(hit.advisory or hit.rule.id for hit in hits[1:])]
            claim = claim.but(
                title=f"{claim.title}; also {first_few(names, 2)}",
                body=f"{lead.body}\n\nAlso reported: {first_few(listed, _MOST_LISTED)}.",
            )
        if spot.line:
            return claim
        doubt = "The report gives no line, and it could not be told whether this change brought it."
        return claim.but(body=f"{claim.body}\n\n{doubt}".lstrip(), suspected=True)

    def _claim(self, hit: _Hit, spot: _Spot) -> Claim:
        rows = self._code.rows(spot.path) if spot.line else []
        title, end_line = hit.title(spot.package), max(spot.line, min(spot.end_line, len(rows)))
        return Claim(
            source="tool",
            role=hit.tool,
            path=spot.path,
            line=spot.line,
            end_line=end_line,
            severity=hit.rating.severity,
            category=hit.rating.category,
            title=title or f"Reported by {hit.tool}",
            body="" if hit.body.removesuffix(".") == title else hit.body,
            evidence="\n".join(rows[spot.line - 1 : end_line]),
            confidence=_CONFIDENCE.get(hit.rule.properties.precision),
            topic=hit.rating.topic,
            rule=full_rule(hit.tool, hit.rule, hit.result),
            cwe=hit.rating.cwe,
            url=hit.rule.help_uri if hit.rule.help_uri.startswith("https://") else "",
            placed=spot.line > 0,
        )

    def _remark(self, path: str, title: str, cause: str) -> Claim:
        tool = self._run.tool
        return Claim(
            source="tool",
            role=tool,
            path=path,
            line=0,
            end_line=0,
            severity="medium",
            category="security" if tool.startswith(SECURITY_TOOLS) or tool in ("semgrep", "codeql") else "correctness",
            title=f"{title}: {cause}",
            suspected=True,
        )
