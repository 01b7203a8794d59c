"""Cobertura, JaCoCo, LCOV and Go profiles, each read as which lines of which files ran."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

_GO_BLOCK = re.compile(r"(\d+)\.\d+,(\d+)\.\d+ +(\d+) +(\d+)")


class CoveredRange(NamedTuple):
    """Executable lines, and whether a test reached them."""

    first: int
    last: int
    hit: bool


class FileRuns(NamedTuple):
    names: tuple[str, ...]
    """What the file may be called, the fullest name first."""
    runs: list[CoveredRange]


def parse_coverage(content: bytes) -> list[FileRuns]:
    """Raises ValueError, or the XML parser's SyntaxError, saying what is wrong."""
    text = content.decode("utf-8-sig", errors="replace")
    rows = [(number, row.strip()) for number, row in enumerate(text.splitlines(), 1)]
    rows = [(number, row) for number, row in rows if row and not row.startswith("#")]
    first = rows[0][1] if rows else ""
    if first.startswith("mode:"):
        return _go(rows)
    if first.startswith(("TN:", "SF:")):
        return list(_lcov(rows))
    if "<" not in first[:4]:
        raise ValueError("it is not Cobertura or JaCoCo XML, or LCOV or a Go profile in UTF-8")
    # A DOCTYPE is allowed, as JaCoCo writes one; entities and outside references are not.
    root = ElementTree.fromstring(content.lstrip())
    if root.tag == "report":
        return list(_jacoco(root))
    if root.tag == "coverage" and root.find("project") is None:
        return list(_cobertura(root))
    raise ValueError("it is XML, but neither Cobertura nor JaCoCo")


def _cobertura(root: Element) -> Iterator[FileRuns]:
    sources = [text for source in root.iterfind("sources/source") if (text := (source.text or "").strip())]
    for file in root.iter("class"):
        name = _attribute(file, "filename")
        runs = [_line(_attribute(line, "number"), _attribute(line, "hits")) for line in file.iterfind("lines/line")]
        yield FileRuns((*(f"{source}/{name}" for source in sources[:50]), name), runs)


def _jacoco(root: Element) -> Iterator[FileRuns]:
    for package in root.iter("package"):
        for file in package.iterfind("sourcefile"):
            name = f"{_attribute(package, 'name')}/{_attribute(file, 'name')}".lstrip("/")
            yield FileRuns(
                (name,), [_line(_attribute(line, "nr"), _attribute(line, "ci")) for line in file.iter("line")]
            )


def _attribute(element: Element, name: str) -> str:
    if name not in element.attrib:
        raise ValueError(f"a <{element.tag}> has no `{name}`")
    return element.attrib[name]


def _line(number: str, hits: str) -> CoveredRange:
    try:
        return CoveredRange(int(number), int(number), float(hits) > 0)
    except ValueError:
        raise ValueError(f"{number[:20]!r} and {hits[:20]!r} are not a line number and a count") from None


def _lcov(rows: Iterable[tuple[int, str]]) -> Iterator[FileRuns]:
    file = None
    for number, row in rows:
        kind, _, value = row.partition(":")
        if kind == "SF" and file is None:
            file = FileRuns((value.strip(),), [])
        elif kind == "DA" and file:
            line, _, rest = value.partition(",")
            file.runs.append(_line(line, rest.partition(",")[0]))
        elif kind == "end_of_record" and file:
            yield file
            file = None
        elif kind in ("SF", "DA") or not (kind.isupper() and kind.isalpha()):
            raise ValueError(f"line {number} does not belong in an LCOV record")
    if file:
        raise ValueError("it is cut off before the last `end_of_record`")


def _go(rows: Iterable[tuple[int, str]]) -> list[FileRuns]:
    files: dict[str, list[CoveredRange]] = {}
    for number, row in rows:
        # Profiles joined with `cat` repeat the header.
        if row.startswith("mode:"):
            continue
        name, _, block = row.rpartition(":")
        match = _GO_BLOCK.fullmatch(block)
        if match is None:
            raise ValueError(f"line {number} is not a block of a Go profile")
        first, last, statements, count = map(int, match.groups())
        files.setdefault(name, []).extend([CoveredRange(first, last, count > 0)] if statements else [])
    return [FileRuns((name,), runs) for name, runs in files.items()]
