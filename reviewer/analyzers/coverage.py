"""Coverage reports, narrowed to the lines that the change adds."""

import posixpath
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from pathlib import Path

from defusedxml import DefusedXmlException

from reviewer.analyzers.coverage_formats import CoveredRange, FileRuns, parse_coverage
from reviewer.analyzers.report_files import locate, read_report
from reviewer.domain.change import FileChange, Subject, Tree
from reviewer.domain.errors import UsageError
from reviewer.domain.measurements import LineCoverage
from reviewer.domain.paths import is_code, is_sample, is_test

_GO_MODULE = re.compile(r'^module[ \t]+"?([^\s"]+)', re.M)


def measure(reports: Sequence[Path], subject: Subject) -> LineCoverage:
    """A line is covered if any report says that it ran. Tests are left out: they would count as covering themselves."""
    changed = {file.path: file for file in subject.change.reviewable if file.added and not is_test(file.path)}
    runs: dict[str, list[CoveredRange]] = {}
    for report in reports:
        for path, found in _by_path(report, subject.head):
            if path in changed:
                runs.setdefault(path, []).extend(found)
    lines = {path: _added_lines(changed[path], found) for path, found in sorted(runs.items())}
    missed = {path: tuple(line for line in sorted(hits) if not hits[line]) for path, hits in lines.items()}
    return LineCoverage(
        covered=sum(sum(hits.values()) for hits in lines.values()),
        total=sum(map(len, lines.values())),
        missed={path: numbers for path, numbers in missed.items() if numbers},
        unreported=tuple(path for path in changed if path not in runs and is_code(path) and not is_sample(path)),
    )


def _by_path(report: Path, head: Tree) -> Iterator[tuple[str, list[CoveredRange]]]:
    files = _read(report)
    if any(file.names[0].endswith(".go") for file in files):
        modules = _go_modules(head)
        files = [FileRuns((*_in_module(file.names[0], modules), *file.names), file.runs) for file in files]
    places = locate({name for file in files for name in file.names}, head.paths(), report)
    for file in files:
        paths = next((places[name] for name in file.names if places[name]), ())
        if len(paths) == 1:
            yield paths[0], file.runs


def _read(report: Path) -> list[FileRuns]:
    try:
        files = parse_coverage(read_report(report, "coverage"))
    except DefusedXmlException:
        cause = "it declares XML entities, which are never expanded"
    except (ValueError, SyntaxError, LookupError) as error:
        cause = str(error)
    else:
        if files:
            return files
        cause = "it names no source file"
    raise UsageError(f"The coverage report {report} cannot be used ({cause}): give the file as the tool wrote it.")


def _go_modules(head: Tree) -> dict[str, str]:
    """A Go profile names files by import path. This is each module's folder."""
    manifests = (path for path in head.paths() if posixpath.basename(path) == "go.mod")
    found = ((path, _GO_MODULE.search(head.read(path) or "")) for path in manifests)
    return {match[1]: posixpath.dirname(path) for path, match in found if match}


def _in_module(name: str, modules: dict[str, str]) -> tuple[str, ...]:
    module = max((module for module in modules if name.startswith(f"{module}/")), key=len, default=None)
    return () if module is None else (f"/{modules[module]}{name.removeprefix(module)}",)


def _added_lines(file: FileChange, runs: Sequence[CoveredRange]) -> dict[int, bool]:
    # A Go block spans the blank lines, comments and braces between its statements.
    idle = (line for line in file.lines("+") if not line.text.strip("{}() \t") or line.text.lstrip().startswith("//"))
    added = sorted(file.added - {line.new for line in idle})
    hits: dict[int, bool] = {}
    for run in set(runs):
        for line in added[bisect_left(added, run.first) : bisect_right(added, run.last)]:
            hits[line] = hits.get(line, False) or run.hit
    return hits
