"""Tells when a push has taken a guard away. No call leads to middleware, a hook or a setting, so words decide."""

import re
from collections import Counter
from collections.abc import Iterator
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

Reach = Literal["a", "c"]
"""`a` for an ambient guard, which may protect anything, and `c` for a check, which protects those that call it."""


def guards_in(file: FileChange, regions: Regions) -> Iterator[str]:
    """A token for each guard that the change adds to the file or removes from it: sign, reach, file mark and digest.

    An ambient guard is known by its text. Checks are only counted in each definition, so rewording one loses none.
    """
    if is_test(file.path) or is_docs(file.path):
        return
    live, seen = regions.live(file.path), Counter[tuple[str, str]]()
    for hunk in file.shown:
        for before, line in zip((None, *hunk.lines), hunk.lines, strict=False):
            if line.kind == " " or not line.text.strip():
                continue
            if line.new not in live if line.kind == "+" else _COMMENT.match(line.text):
                continue
            name = regions.name_at(file.path, line.new if line.kind == "+" else line.new - 1)
            if _is_ambient(file.path, name, line, regions):
                yield _token(line.kind, "a", file.path, line.text.strip())
            elif name and _refuses(line, before):
                seen[line.kind, name] += 1
    for name in {name for _, name in seen}:
        net = seen["+", name] - seen["-", name]
        yield from (_token("+" if net > 0 else "-", "c", file.path, name, str(n)) for n in range(abs(net)))


def lost_guards(then: tuple[str, ...], now: tuple[str, ...]) -> dict[str, bool]:
    """By file mark, whether any guard that the file has lost was ambient."""
    lost = {token for token in set(then) - set(now) if token[0] == "+"}
    lost |= {token for token in set(now) - set(then) if token[0] == "-"}
    return {token[2 : 2 + MARK_LENGTH]: token[1] == "a" for token in sorted(lost, key=lambda token: token[1] == "a")}


def _token(sign: str, reach: Reach, path: str, *identity: str) -> str:
    return f"{sign}{reach}{file_mark(path)}{digest(*identity)[:4]}"


def _refuses(line: Line, before: Line | None) -> bool:
    early_exit = before is not None and _BRANCH.match(before.text) and line.text.lstrip().startswith("return")
    return bool(early_exit or _REFUSAL.search(line.text[:500]))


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
