"""Tells when a push has taken a guard away. No call leads to middleware, a hook or a setting, so words decide."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from reviewer.context.regions import Regions
from reviewer.domain.change import FileChange, Line
from reviewer.domain.digests import digest
from reviewer.domain.paths import is_docs, is_test, vocabulary, words
from reviewer.planning.passages import MARK_LENGTH, file_mark

_REFUSAL = re.compile(
    r"\b(?:raise|throw|assert|abort|panic|bail|reject|deny|forbid)\b|\b(?:if|unless)\b.*\breturn\b|\breturn\b.*\bunless\b"
    r"|\b(?:check|validate|verify|ensure|require|authori[sz]e|sanitize|escape)\w*[(!]",
    re.IGNORECASE,
)
_BRANCH = re.compile(r"\s*(?:\} else |el)?(?:if|unless)\b")
_COMMENT = re.compile(r"\s*(?:#(?!\[)|//|/?\*|--\s)")
_IMPORT = re.compile(r"(?:import|from|use|using|package)\s")
_INSTALLS = re.compile(r"\.(?:use|add_?middleware|add_?filter\w*|add_?interceptor\w*)\(", re.IGNORECASE)
_HOOKS = vocabulary("middleware interceptor guard csrf beforerequest beforeaction prehandle dofilter canactivate")
"""Names of functions that protect code which they never call."""
_WIRING = _HOOKS | vocabulary("appuse routeruse filterchain security auth authenticate authorize permission required")
"""Words of the decorators, settings and calls that put such a function in place."""

Reach = Literal["a", "c", "w"]
"""`a` for an ambient guard, which may protect anything, `c` for a check, which protects the code near it, and `w` for
the way to a definition's checks: its lines as far as the last of them."""


def guards_in(file: FileChange, regions: Regions) -> Iterator[str]:
    """A token for each guard that the change adds to the file or removes from it: sign, reach, file mark and digest.

    An ambient guard is known by its text. Checks are only counted in each definition, so rewording one loses none.
    Their wording, and whether they are still reached, is in the token for the way to them.
    """
    if is_test(file.path) or is_docs(file.path):
        return
    live, seen = regions.live(file.path), Counter[tuple[str, str]]()
    first_edits: dict[str, int] = {}
    for hunk in file.shown:
        for before, line in zip((None, *hunk.lines), hunk.lines, strict=False):
            if line.kind == " " or not line.text.strip():
                continue
            if line.new not in live if line.kind == "+" else _COMMENT.match(line.text):
                continue
            name = regions.name_at(file.path, line.new if line.kind == "+" else line.new - 1)
            first_edits.setdefault(name, line.new)
            if _is_ambient(file.path, name, line, regions):
                yield _token(line.kind, "a", file.path, line.text.strip())
            elif name and _refuses(line.text, before.text if before else ""):
                seen[line.kind, name] += 1
    for name in {name for _, name in seen}:
        net = seen["+", name] - seen["-", name]
        yield from (_token("+" if net > 0 else "-", "c", file.path, name, str(n)) for n in range(abs(net)))
    for name, first_edit in first_edits.items():
        for region in regions.named(file.path, name):
            way = _way_to_checks([live[number] for number in region.lines])
            if way and first_edit <= region.lines[len(way) - 1]:
                # Checks that the change brings are lost when their token goes, and the base's when one appears.
                is_new = not seen["-", name] and seen["+", name]
                yield _token("+" if is_new else "-", "w", file.path, *way[1:])


def lost_guards(then: tuple[str, ...], now: tuple[str, ...]) -> dict[str, bool]:
    """By file mark, whether any guard that the file has lost was ambient."""
    lost = sorted((token for token in _lost(then, now) if token[1] != "w"), key=lambda token: token[1] == "a")
    return {token[2 : 2 + MARK_LENGTH]: token[1] == "a" for token in lost}


def disturbed_checks(then: tuple[str, ...], now: tuple[str, ...]) -> set[str]:
    """The marks of the files in which a check was reworded or moved, or code was put in its way."""
    return {token[2 : 2 + MARK_LENGTH] for token in _lost(then, now) if token[1] == "w"}


def _lost(then: tuple[str, ...], now: tuple[str, ...]) -> set[str]:
    gone, new = set(then) - set(now), set(now) - set(then)
    return {token for token in gone if token[0] == "+"} | {token for token in new if token[0] == "-"}


def _way_to_checks(lines: Sequence[str]) -> Sequence[str]:
    """A definition's lines as far as its last check."""
    checks = (n for n in range(len(lines) - 1, 0, -1) if _refuses(lines[n], lines[n - 1]))
    return lines[: next(checks, -1) + 1]


def _token(sign: str, reach: Reach, path: str, *identity: str) -> str:
    return f"{sign}{reach}{file_mark(path)}{digest(*identity)[:4]}"


def _refuses(line: str, before: str) -> bool:
    early_exit = _BRANCH.match(before) and line.lstrip().startswith("return")
    return bool(early_exit or _REFUSAL.search(line[:500]))


def _is_ambient(path: str, name: str, line: Line, regions: Regions) -> bool:
    """A condition or refusal in a function that is named or decorated as a hook, or a line that installs one."""
    text = line.text.strip()[:200]
    definition = next((region.definition for region in regions.named(path, name)), None)
    if text.startswith("@") or definition is None or definition.kind != "function":
        return not _IMPORT.match(text) and bool(words(text) & _WIRING)
    if _INSTALLS.search(text):
        return True
    decorators = (regions.live(path).get(number, "")[:200] for number in range(definition.start, definition.line))
    decides = _BRANCH.match(text) or _REFUSAL.search(text)
    return bool(decides) and any(words(each) & _HOOKS for each in (path, name, *decorators))
