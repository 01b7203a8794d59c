"""Lockfiles in JSON or TOML. A real parser reads them; the text only supplies line numbers."""

import json
import re
import tomllib
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

from reviewer.change.lockfiles.contents import Contents, Field, Fields

# A string is matched even when unclosed, which keeps the scan linear.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_JSON_TOKEN = re.compile(rf"{_STRING}(\s*+:)?")
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[}}\]])")
_TOML_STRING = re.compile(r"""["']([^"']*+)["']?""")
_TOML_PACKAGE = re.compile(r"\[\[packages?\]\]\s*")
_LONGEST_PATH = 500
_NAME_KEYS = ("name", "identity", "package")
_VERSION_KEYS = ("version", "Version", "state.version", "resolved")


def read_json(where: str, text: str) -> Contents:
    """`where` matches the tab-joined keys that lead to a package, and may capture its `name` and `version`."""
    document = json.loads(_TRAILING_COMMA.sub(lambda found: found[1] or "", text), object_pairs_hook=_unique)
    contents, places = Contents(), re.compile(where)
    key_lines, value_lines = _string_lines(text)

    def visit(node: Any, path: str, key: str, line: int, fields: Fields) -> None:
        if len(path) > _LONGEST_PATH:
            raise ValueError("nested too deeply")
        if key and isinstance(node, dict | list) and (place := places.fullmatch(path)):
            own: Fields = {}
            visit(_from_bun(node) if isinstance(node, list) else node, path, "", line, own)
            _add(contents, place.groupdict(), line, own)
        elif isinstance(node, dict) and node:
            for name, child in node.items():
                found = line if isinstance(name, _Unwritten) else next(key_lines)
                label = name or '""'
                visit(child, f"{path}\t{name}", f"{key}.{label}" if key else label, found, fields)
        elif isinstance(node, list) and node:
            for child in node:
                seen = value_lines.get(child, []) if isinstance(child, str) else []
                at = bisect_left(seen, line)
                visit(child, f"{path}\t", key or "[]", seen[at] if at < len(seen) else line, fields)
        elif key:
            fields.setdefault(Field(key, _written(node)), line)

    visit(document, "", "", 1, contents.rest)
    return contents


class _Unwritten(str):
    """A key that the text does not hold, and that so has no line of its own."""


def _from_bun(entry: list[Any]) -> dict[str, Any]:
    """Bun writes a package as `[NAME@VERSION, registry, details, integrity]`, and may omit all but the first."""
    if not entry or not isinstance(entry[0], str):
        raise ValueError("not a package")
    name, _, version = entry[0][1:].partition("@")
    package: dict[str, Any] = {_Unwritten("name"): entry[0][:1] + name, _Unwritten("version"): version}
    for item in entry[1:]:
        if isinstance(item, dict):
            pairs = list(item.items())
        else:
            pairs = [(_Unwritten("integrity" if re.match(r"sha\d+-", str(item)) else "source"), item)] if item else []
        package = _unique([*package.items(), *pairs])
    return package


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Parsers differ on which of two equal keys wins."""
    mapping = dict(pairs)
    if len(mapping) != len(pairs):
        raise ValueError("a key is repeated")
    return mapping


def _string_lines(text: str) -> tuple[Iterator[int], dict[str, list[int]]]:
    """The line of each key in turn, and the lines on which each other string stands."""
    keys: list[int] = []
    values: dict[str, list[int]] = {}
    line, counted = 1, 0
    for token in _JSON_TOKEN.finditer(text):
        line += text.count("\n", counted, token.start())
        counted = token.start()
        (keys if token[1] else values.setdefault(token[0][1:-1], [])).append(line)
    return iter(keys), values


def read_toml(text: str) -> Contents:
    document = tomllib.loads(text)
    packages = document.pop("package" if "package" in document else "packages", [])
    lines = text.split("\n")
    starts = [index for index, line in enumerate(lines) if _TOML_PACKAGE.fullmatch(line)]
    if not isinstance(packages, list) or not all(isinstance(package, dict) for package in packages):
        raise ValueError("not a list of packages")
    contents = Contents(rest=_toml_fields(document, lines, 0, len(lines)))
    for package, start, end in zip(packages, starts, [*starts[1:], len(lines)][: len(starts)], strict=True):
        _add(contents, {}, start + 1, _toml_fields(package, lines, start, end))
    return contents


def _toml_fields(table: dict[str, Any], lines: list[str], start: int, end: int) -> Fields:
    numbers = {
        word: index + 1
        for index in reversed(range(start, end))
        for word in (lines[index].partition("=")[0].strip(), *_TOML_STRING.findall(lines[index]))
    }

    def leaves(node: Any, key: str) -> Iterator[tuple[Field, int]]:
        if len(key) > _LONGEST_PATH:
            raise ValueError("nested too deeply")
        if isinstance(node, dict) and node:
            for name, child in node.items():
                yield from leaves(child, f"{key}.{name}" if key else name)
            return
        # An item of a list stays whole, so that a file is not parted from its hash.
        for item in node if isinstance(node, list) and node else [node]:
            words = [*(item.values() if isinstance(item, dict) else [item]), key.rpartition(".")[2]]
            line = next((numbers[word] for word in map(str, words) if word in numbers), start + 1)
            yield Field(key, _written(item)), line

    return dict(leaves(table, ""))


def _add(contents: Contents, captured: dict[str, str], line: int, fields: Fields) -> None:
    """Takes the name and version from the package's key where that has them, and otherwise from its fields."""
    by_key = {field.key: field for field in fields}

    def take(keys: tuple[str, ...]) -> tuple[str, int]:
        field = next((by_key[key] for key in keys if key in by_key), None)
        return (field.value, fields.pop(field)) if field else ("", line)

    name = captured.get("name") or take(_NAME_KEYS)[0]
    version, line = (captured["version"], line) if captured.get("version") else take(_VERSION_KEYS)
    if place := captured.get("place"):
        fields[Field("place", place.replace("\t", "/").strip("/"))] = line
    contents.add(name, version, line, fields)


def _written(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)
