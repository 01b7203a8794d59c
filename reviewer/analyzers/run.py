"""Everything that is known about a change before a model is asked."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from reviewer.analyzers import configuration, credentials, ruff, zizmor
from reviewer.analyzers.programs import TIME_LIMIT, AnalyzerError, installed
from reviewer.analyzers.repeats import said_once
from reviewer.analyzers.sources import AnalyzedFile, changed_sources
from reviewer.config.model import Config
from reviewer.domain.change import Subject
from reviewer.domain.findings import Claim
from reviewer.domain.globs import matches
from reviewer.domain.measurements import LineCoverage, Measurements
from reviewer.domain.options import Options
from reviewer.privacy.masking import Masker, masks_in

Check = Callable[[Sequence[AnalyzedFile], Path, float], list[Claim]]
_LINTERS = (("ruff", ruff.wants, ruff.check), ("zizmor", zizmor.wants, zizmor.check))


@dataclass(frozen=True)
class Analysis:
    claims: tuple[Claim, ...] = ()
    """Placed and masked."""
    ran: tuple[str, ...] = ()
    """The built-in analyzers that finished, and `tools`."""
    tools: tuple[str, ...] = ()
    """The tools whose SARIF was read."""
    failures: tuple[str, ...] = ()
    secrets: tuple[str, ...] = field(default=(), repr=False)
    line_coverage: LineCoverage | None = None

    @property
    def measurements(self) -> Measurements:
        return Measurements(self.ran, self.tools, self.failures, self.line_coverage)


def analyze(subject: Subject, config: Config, options: Options) -> Analysis:
    reported = _reported(subject, options)
    built_in = _built_in(subject, min(TIME_LIMIT, options.timeout_minutes * 60))
    mask = Masker(built_in.secrets)
    return Analysis(
        claims=tuple(_masked(claim, mask, config) for claim in said_once([*built_in.claims, *reported.claims])),
        ran=tuple(dict.fromkeys(built_in.ran + reported.tools)),
        tools=reported.tools,
        failures=built_in.failures + reported.failures,
        secrets=built_in.secrets,
        line_coverage=reported.line_coverage,
    )


def _reported(subject: Subject, options: Options) -> Analysis:
    if not (options.sarif or options.coverage):
        return Analysis()
    # Most reviews are given no report, and need not pay for importing the readers.
    from reviewer.analyzers.coverage import measure
    from reviewer.analyzers.sarif import read_sarif

    sarif = read_sarif(options.sarif, subject)
    coverage = measure(options.coverage, subject) if options.coverage else None
    return Analysis(claims=sarif.claims, tools=sarif.tools, failures=sarif.failures, line_coverage=coverage)


def _built_in(subject: Subject, seconds: float) -> Analysis:
    ran, failures = [credentials.NAME], []
    with ThreadPoolExecutor() as pool:
        running: dict[str, Future[list[Claim]]] = {}
        for name, wants, check in _LINTERS:
            try:
                # Git is read from this thread alone.
                if sources := changed_sources(subject, wants):
                    running[name] = pool.submit(_lint, check, sources, installed(name), seconds)
            except AnalyzerError as error:
                failures.append(f"analyzer {name} failed: {error}")
        leaks = credentials.find_leaks(subject)
        claims = list(leaks.claims)
        if configuration.changes_configuration(subject):
            claims += configuration.check(subject)
            ran.append(configuration.NAME)
        for name, future in running.items():
            try:
                claims += future.result()
                ran.append(name)
            except AnalyzerError as error:
                failures.append(f"analyzer {name} failed: {error}")
    return Analysis(claims=tuple(claims), ran=tuple(ran), failures=tuple(failures), secrets=leaks.values)


def _lint(check: Check, sources: Sequence[AnalyzedFile], program: Path, seconds: float) -> list[Claim]:
    try:
        return check(sources, program, seconds)
    except ValidationError:
        raise AnalyzerError("its output could not be read") from None


def _masked(claim: Claim, mask: Masker, config: Config) -> Claim:
    evidence = mask(claim.evidence)
    # Findings are shown to models, so one in a `never_send` file quotes nothing but its masks.
    if matches(config.never_send, claim.path):
        evidence = " ".join(masks_in(evidence))
    return claim.but(title=mask(claim.title), body=mask(claim.body), evidence=evidence)
