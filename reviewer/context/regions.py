"""The head's live code in regions, one for each definition, and which regions rely on which.

A region is known by a digest that ignores comments, line numbers and its own name. Runs compare these digests to tell
whether the code behind a judgement is still the same, whichever commit changed it.
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice
from posixpath import dirname, join, normpath
from typing import NamedTuple

from reviewer.change.grammars import family_of, grammar_of
from reviewer.context.callers import search_words
from reviewer.context.codebase import Codebase, nearest
from reviewer.context.name_heuristics import NameHeuristics, real_name
from reviewer.context.outline import CONSTRUCTORS, MAX_LINE, Definition, FileOutline, Use
from reviewer.context.resolver import Resolver
from reviewer.domain.change import Tree, read_if_here, split_lines
from reviewer.domain.digests import digest
from reviewer.domain.paths import is_code, is_docs, is_test

WINDOW = 10
"""Outside any definition, a region reaches this many lines of code each way."""
MOST_USES = 100
MOST_FILES = 8
"""The nearest files in which a name is looked for."""
MOST_RELATED = 24
LONGEST_SCRIPT = 300
"""In live lines. A longer file is mostly data, and one edit should not have all of it read again."""
MOST_NAMED = 3
"""For each region, the files that it names, and as many that hold its settings."""
_FILE_NAME = re.compile(r"(?<![\w.-])(?:[\w.-]+/)*[\w-]+\.[a-z]{2,10}\b")
_KEY = re.compile(r"""(?<=["'])\w{3,}(?=["'.])|(?<=\.)\w{3,}\b(?!\()|\b[A-Z][A-Z\d_]{2,}\b""")
"""How code names a setting: in quotes, as an attribute, or in capitals."""
_SETS = re.compile(r"""[\s-]*(?:export )?["']?(?:[\w-]+\.)*(\w+)["']?\s*[:=]""")
_COMMENT = re.compile(r"\s*(?:#(?![\[!a-z])|//|--\s|$)")
_QUOTES = ('"""', "'''")
_CLOSERS = {"/*": "*/", "<!--": "-->", "=begin": "=end"} | {quotes: quotes for quotes in _QUOTES}
_BLOCK = re.compile(rf"\s*r?({'|'.join(map(re.escape, _CLOSERS))})")


class Region(NamedTuple):
    path: str
    name: str
    """Empty outside any definition."""
    lines: tuple[int, ...]
    """The numbers of its live lines."""
    digest: str
    definition: Definition | None = None


class Regions:
    def __init__(self, tree: Tree, code: Codebase) -> None:
        self._tree, self._code = tree, code
        self._resolver = Resolver(code)
        self._heuristics = NameHeuristics(code, self._resolver)
        self.live = cache(self._live)
        self._named = cache(self._find_named)
        self._holders = cache(self._find_holders)
        self._loose = cache(self._find_loose)
        self._words = cache(self._find_words)
        self._uses = cache(self._find_uses)
        self._script = cache(self._find_script)
        self._keys = cache(self._find_keys)
        self._setters = cache(self._find_setters)
        self._named_files = cache(self._find_named_files)
        self._callees = cache(self._find_callees)
        self._callers = cache(self._find_callers)

    def at(self, path: str, line: int) -> Region:
        if holder := self._holders(path).get(line):
            return holder
        loose = self._loose(path)
        middle = bisect_left(loose, line)
        return self.of_lines(path, loose[max(0, middle - WINDOW) : middle + WINDOW + 1])

    def name_at(self, path: str, line: int) -> str:
        holder = self._holders(path).get(line)
        return holder.name if holder else ""

    def of_lines(self, path: str, numbers: Iterable[int], definition: Definition | None = None) -> Region:
        live = self.live(path)
        lines = tuple(number for number in numbers if number in live)
        name, named_at = (definition.name, definition.line) if definition else ("", 0)
        texts = (live[number].replace(name, "", 1) if number == named_at else live[number] for number in lines)
        return Region(path, definition.title if definition else "", lines, digest(*texts), definition)

    def named(self, path: str, name: str) -> Sequence[Region]:
        return self._named(path).get(name, ())

    def callees(self, regions: Sequence[Region]) -> dict[Region, list[Region]]:
        """What each region relies on: the definitions, files and settings that it names, and the script around it.

        The repository is searched once for all of them.
        """
        self._code.settings_holding({key for region in regions for key in self._keys(region)})
        calls = ((region.path, use) for region in regions for use in self._uses(region) if _is_sought(region.path, use))
        self._code.look_up(real_name(self._code.outline(path), use) for path, use in calls)
        return {region: self._callees(region) for region in regions}

    def callers(self, regions: Sequence[Region]) -> dict[Region, list[Region]]:
        """The nearest code, outside tests, that calls or mentions each region's definition."""
        self._code.look_up(search_words(region.definition)[0] for region in regions if region.definition)
        return {region: self._callers(region) for region in regions}

    def mentioning(self, words: Collection[str]) -> dict[str, Sequence[str]]:
        """The files that hold each word."""
        self._code.look_up(words)
        return {word: self._code.mentioning(word) for word in words}

    def related(self, regions: Sequence[Region]) -> dict[Region, list[Region]]:
        """Where a guard for each region could be: in its callers and callees, and in what those call."""
        callers, callees = self.callers(regions), self.callees(regions)
        near = {region: [*callers[region], *callees[region]] for region in regions}
        further = self.callees(list(dict.fromkeys(chain.from_iterable(near.values()))))

        def around(region: Region) -> Iterator[Region]:
            found = chain(near[region], *(further[each] for each in near[region]))
            return (each for each in dict.fromkeys(found) if each != region)

        return {region: list(islice(around(region), MOST_RELATED)) for region in regions}

    def _live(self, path: str) -> dict[int, str]:
        """By number, the lines that are neither blank nor a comment. In a document, all its text counts."""
        lines = split_lines(read_if_here(self._tree, path) or "") if path else []
        if is_docs(path):
            return {number: line.rstrip() for number, line in enumerate(lines, 1) if line.strip()}
        live: dict[int, str] = {}
        closer = last = ""
        quoted = False
        for number, line in enumerate(lines, 1):
            text = line
            block = None if closer or quoted else _BLOCK.match(line)
            # After `(` or `=`, triple quotes open a value and no docstring.
            if block and not (block[1] in _QUOTES and last.endswith(("(", "=", ",", "\\"))):
                closer, text = _CLOSERS[block[1]], line[block.end() :]
            if closer:
                _, closed, text = text.partition(closer)
                closer = "" if closed else closer
            if text.strip() and (quoted or not _COMMENT.match(text)):
                live[number] = last = line.rstrip()
                quoted ^= sum(map(text.count, _QUOTES)) % 2 == 1
        return live

    def _find_named(self, path: str) -> dict[str, list[Region]]:
        named: dict[str, list[Region]] = {}
        for region in {each.definition: each for each in self._holders(path).values()}.values():
            named.setdefault(region.name, []).append(region)
        return named

    def _find_holders(self, path: str) -> dict[int, Region]:
        """The region of each line. A function includes what is nested in it; a type its constructor and fields only."""
        owners: dict[int, Definition] = {}
        for found in self._code.outline(path).definitions:
            outer = owners.get(found.start)
            if not outer or (outer.kind == "type" and found.kind != "value" and found.name not in CONSTRUCTORS):
                owners.update(dict.fromkeys(range(found.start, found.end + 1), found))
        held: dict[Definition, list[int]] = {}
        for number in sorted(owners):
            held.setdefault(owners[number], []).append(number)
        regions = {found: self.of_lines(path, numbers, found) for found, numbers in held.items()}
        return {number: regions[owners[number]] for number in sorted(owners)}

    def _find_loose(self, path: str) -> list[int]:
        return [number for number in self.live(path) if number not in self._holders(path)]

    def _find_words(self, path: str) -> dict[str, list[int]]:
        """The lines on which each word stands in code. One pass serves a file with thousands of definitions."""
        lines: dict[str, list[int]] = {}
        for number, text in enumerate(self._code.outline(path).code, 1):
            for word in set(re.findall(r"\w+", text[:MAX_LINE])):
                lines.setdefault(word, []).append(number)
        return lines

    def _find_uses(self, region: Region) -> list[Use]:
        if not region.definition and not is_code(region.path) and not self._code.outline(region.path).bare_calls:
            return []
        file = self._code.outline(region.path)
        uses = (use for number in region.lines if number not in file.import_lines for use in file.uses(number))
        distinct = {(use.name, use.qualifier, use.called): use for use in uses}
        return sorted(distinct.values(), key=lambda use: not use.called)[:MOST_USES]

    def _find_callees(self, region: Region) -> list[Region]:
        file = self._code.outline(region.path)
        meant = (found for use in self._uses(region) for found in self._meanings(file, use))
        called = (self.at(found.path, found.line) for found in meant)
        in_script = not grammar_of(region.path) or not (region.definition or file.import_lines.issuperset(region.lines))
        script = self._script(region.path) if in_script else None
        named = self._named_files(script or region)
        relied_on = (script, *called, *named, *self._settings_of(region))
        return [each for each in dict.fromkeys(relied_on) if each and each != region]

    def _find_script(self, path: str) -> Region | None:
        """The code outside definitions, where any line can guard any other. With no parser, that is the whole file."""
        lines = self._loose(path) if grammar_of(path) else list(self.live(path))
        imports = self._code.outline(path).import_lines
        lines = [number for number in lines if number not in imports]
        return self.of_lines(path, lines) if 0 < len(lines) <= LONGEST_SCRIPT and not is_docs(path) else None

    def _text_of(self, region: Region) -> str:
        live, imports = self.live(region.path), self._code.outline(region.path).import_lines
        return "\n".join(live[number][:MAX_LINE] for number in region.lines if number not in imports)

    def _find_named_files(self, region: Region) -> list[Region]:
        """The scripts and data that it names by path, as in `source ./common.sh`."""
        names = dict.fromkeys(() if is_docs(region.path) else _FILE_NAME.findall(self._text_of(region)))
        paths = (normpath(join(root, name)) for name in names for root in (dirname(region.path), ""))
        found = (self._script(path) for path in dict.fromkeys(paths) if path != region.path and self._tree.has(path))
        return list(islice(filter(None, found), MOST_NAMED))

    def _find_keys(self, region: Region) -> list[str]:
        return list(dict.fromkeys(_KEY.findall(self._text_of(region))))[:MOST_USES] if is_code(region.path) else []

    def _find_setters(self, path: str) -> dict[str, list[int]]:
        """By key, the lines of a configuration file that set it, with the first lines of what is nested under each."""
        lines = [(n, len(text) - len(text.lstrip()), text) for n, text in self.live(path).items()]
        setters: dict[str, list[int]] = {}
        for index, (number, indent, text) in enumerate(lines):
            if sets := _SETS.match(text[:MAX_LINE]):
                setters.setdefault(sets[1], []).append(number)
                for below, depth, _ in lines[index + 1 : index + WINDOW]:
                    if depth <= indent:
                        break
                    setters[sets[1]].append(below)
        return setters

    def _settings_of(self, region: Region) -> list[Region]:
        """For each of the nearest configuration files, the lines that set a key which the region names."""
        holding = self._code.settings_holding(self._keys(region))
        paths = sorted({path for paths in holding.values() for path in nearest(paths, region.path, MOST_NAMED)})
        setting = (
            (path, sorted({number for key in holding for number in self._setters(path).get(key, ())[:MOST_USES]}))
            for path in nearest(paths, region.path, MOST_FILES)
        )
        return [self.of_lines(path, lines) for path, lines in setting if lines][:MOST_NAMED]

    def _meanings(self, file: FileOutline, use: Use) -> list[Definition]:
        certain = self._resolver.resolve(file, use)
        if certain is None and use.called:
            return [found for _, found in self._heuristics.guess(file, use, MOST_FILES)[:2]]
        if certain is None and _is_sought(file.path, use):
            paths = nearest(self._code.mentioning(real_name(file, use)), file.path, MOST_FILES)
            named = (found for path in paths for found in self._code.outline(path).named.get(use.name, ()))
            return [found for found in named if found.kind == "value" and not found.local][:2]
        return (certain or [])[-2:]

    def _find_callers(self, region: Region) -> list[Region]:
        if not (target := region.definition):
            return []
        name = search_words(target)[0]
        paths = [path for path in self._code.mentioning(name) if path == region.path or not is_test(path)]

        def callers() -> Iterator[Region]:
            for file in map(self._code.outline, nearest(paths, region.path, MOST_FILES)):
                names = {name, *(alias for alias, imported in file.imports.items() if imported.name == name)}
                words = self._words(file.path)
                for number in sorted({n for word in names for n in words.get(word, ())} - file.import_lines):
                    meanings = (self._resolver.resolve(file, use) for use in file.uses(number) if use.name in names)
                    if any(meant is None or target in meant for meant in meanings):
                        yield self.at(file.path, number)

        return [each for each in dict.fromkeys(islice(callers(), MOST_USES)) if each != region][: MOST_RELATED // 2]


def _is_sought(path: str, use: Use) -> bool:
    """Whether to look for its definition in other files: a call, or what may be a constant that needs no import."""
    return use.called or (len(use.name) > 2 and (use.name.isupper() or (family_of(path) == "go" and not use.qualifier)))
