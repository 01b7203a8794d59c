"""Lockfiles in which a package is one line and the lines indented under it."""

import re
from typing import NamedTuple

from reviewer.change.lockfiles.contents import Contents, Field, Fields
from reviewer.domain.change import split_lines

_LONGEST_LINE = 10_000
_DEEPEST = 8
_KEY = re.compile(r"""("[^"]*+"|[^\s:]*+):?\s*+(.*)""")
# With a YAML anchor or alias, or a break that only some parsers honour, a line means more than it says.
_INDIRECT = re.compile(r"[\s\[{,][&*][\w-]|<<\s*+:|[\r\x85\u2028\u2029]")


class LineFormat(NamedTuple):
    package: str
    """Matches a package's first line. It captures `name`, usually `version`, and any fields."""
    section: str = ".*"
    """Matches the unindented line that packages stand under."""
    source: str | None = None
    """Matches a line that gives the source of the packages after it."""


def read_outline(outline: LineFormat, text: str) -> Contents:
    contents, source = Contents(), ""
    opens, section = re.compile(outline.package), re.compile(outline.section)
    found: list[tuple[str, str, int, Fields]] = []
    above: list[tuple[int, str]] = []
    package_depth = None
    for number, line in enumerate(split_lines(text), 1):
        line, content = line.rstrip(), line.strip()
        if not content:
            continue
        indent = len(line) - len(line.lstrip())
        above = [parent for parent in above if parent[0] < indent]
        if len(line) > _LONGEST_LINE or len(above) > _DEEPEST or _INDIRECT.search(line):
            raise ValueError(f"line {number} is not as a package manager writes it")
        if package_depth is not None and len(above) > package_depth:
            found[-1][3].setdefault(_field([text for _, text in above[package_depth + 1 :]], content), number)
        elif section.fullmatch(above[0][1] if above else "") and (opened := opens.fullmatch(line)):
            package_depth = len(above)
            captured = {"source": source} | {key: value for key, value in opened.groupdict().items() if value}
            name, version = captured.pop("name"), captured.pop("version", "")
            found.append((name, version, number, {Field(*item): number for item in captured.items() if item[1]}))
        else:
            package_depth = None
            given = re.fullmatch(outline.source, line) if outline.source else None
            source = given[1] if given else source if above else ""
            contents.rest.setdefault(Field(".".join(text for _, text in above), content), number)
        above.append((indent, content.removesuffix(":")[:120]))
    for name, version, number, fields in found:
        if not version and (stated := next((field for field in fields if field.key == "version"), None)):
            version, number = stated.value, fields.pop(stated)
        contents.add(name, version, number, fields)
    return contents


def _field(parents: list[str], content: str) -> Field:
    # Bundler and CocoaPods list what a package needs as bare `name (requirement)` lines.
    if not parents and re.fullmatch(r"""(- )?"?[\w/.+-]++( \([^()]*+\))?"?""", content):
        return Field("dependencies", content.removeprefix("- "))
    split = _KEY.match(content)
    assert split
    return Field(".".join([*parents, split[1].strip('"')]), split[2].strip('"'))
