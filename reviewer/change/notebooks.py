"""Reads a Jupyter notebook as the source of its cells, each row with the line of the file that holds it."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

_DECODER = json.JSONDecoder()
_SEPARATORS = re.compile(r"[\s,:]*+")
_CELL_TYPES = ("code", "markdown", "raw", "heading")
# Other metadata is left out, since editors keep outputs there too.
_DECIDES_WHAT_RUNS = re.compile(r"^kernelspec\.name$|(?:^|\.)(?:dependencies|environment|environmentMetadata)(?:\.|$)")
_DEEPEST_METADATA = 4
_MOST_VALUES, _MOST_ROWS = 3_000_000, 100_000


class Row(NamedTuple):
    """A line as a model reads it. Several share one `line` when a notebook keeps a cell in a single string."""

    line: int
    text: str
    section: str = ""


class NotebookError(ValueError):
    """The text is no notebook. The message says why, on one line, and quotes none of it."""


def notebook_rows(text: str) -> list[Row]:
    """Each cell's header and source, and the metadata that chooses the kernel and its packages. Formats 3 and 4."""
    if sum(map(text.count, ",[{")) > _MOST_VALUES:
        raise NotebookError(f"holds over {_MOST_VALUES:,} values")
    try:
        json.loads(text)
        rows = sorted(islice(_rows(text, _skip(text, 0)), _MOST_ROWS + 1), key=lambda row: row.offset)
    except json.JSONDecodeError as error:
        raise NotebookError(f"is not valid JSON at line {error.lineno}") from None
    except NotebookError:
        raise
    except (ValueError, RecursionError):
        raise NotebookError("holds a value that is too long or too deeply nested") from None
    if len(rows) > _MOST_ROWS:
        raise NotebookError(f"has over {_MOST_ROWS:,} lines of source")
    numbered, line, counted = [], 1, 0
    for offset, row, section in rows:
        line += text.count("\n", counted, offset)
        counted = offset
        # A JSON escape can spell half of a surrogate pair.
        numbered.append(Row(line, row.encode(errors="backslashreplace").decode(), section))
    return numbered


class _Found(NamedTuple):
    offset: int
    text: str
    section: str


class _Member(NamedTuple):
    """An item of a JSON list, whose key is empty, or of an object."""

    key: str
    value: Any
    offset: int


def _rows(text: str, start: int) -> Iterator[_Found]:
    has_cells = False
    for key, value, offset in _members(text, start, "{"):
        if key == "cells":
            for cell in _members(text, offset, "["):
                yield from _cell(text, cell.offset)
        elif key == "worksheets":
            for sheet in _members(text, offset, "["):
                yield from _rows(text, sheet.offset)
        elif key == "metadata" and isinstance(value, dict):
            yield from _settings(text, offset, ())
        has_cells |= key in ("cells", "worksheets")
    if not has_cells:
        raise NotebookError("has no list of cells")


def _cell(text: str, start: int) -> Iterator[_Found]:
    members = list(_members(text, start, "{"))
    fields = {member.key: member.value for member in members}
    kind = fields.get("cell_type") if fields.get("cell_type") in _CELL_TYPES else "unknown"
    # Tags such as `parameters` and `skip-execution` decide how a cell is run.
    tags = fields["metadata"].get("tags") if isinstance(fields.get("metadata"), dict) else None
    section = f"{kind} cell"
    yield _Found(start, f"# %% [{kind}]" + (f" tags={json.dumps(tags)}" if tags else ""), section)
    for member in members:
        if member.key in ("source", "input"):
            pieces = _members(text, member.offset, "[") if isinstance(member.value, list) else iter([member])
            yield from (_Found(offset, row, section) for offset, row in _source(pieces))


def _source(pieces: Iterator[_Member]) -> Iterator[tuple[int, str]]:
    """A cell's rows, each with the offset of its first piece. Jupyter joins the pieces with nothing between them."""
    begun: list[str] = []
    start = 0
    for piece in pieces:
        if not isinstance(piece.value, str):
            raise NotebookError("has a cell whose source is not text")
        *whole, rest = piece.value.split("\n")
        for part in whole:
            yield start if begun else piece.offset, "".join([*begun, part]).removesuffix("\r")
            begun = []
        if rest:
            start = start if begun else piece.offset
            begun.append(rest)
    if begun:
        yield start, "".join(begun)


def _settings(text: str, start: int, above: tuple[str, ...]) -> Iterator[_Found]:
    for key, value, offset in _members(text, start, "{"):
        name = ".".join([*above, key[:100]])
        if isinstance(value, dict) and len(above) < _DEEPEST_METADATA and "widget" not in key:
            yield from _settings(text, offset, (*above, key[:100]))
        elif value and _DECIDES_WHAT_RUNS.search(name):
            yield _Found(offset, f"# {json.dumps(name)}: {json.dumps(value)}", "notebook metadata")


def _members(text: str, start: int, opening: str) -> Iterator[_Member]:
    """The members of the object or list at `start`, repeated keys included. The text is known to be valid JSON."""
    if text[start] != opening:
        raise NotebookError(f"does not have a notebook's structure at line {text.count(chr(10), 0, start) + 1}")
    position = _skip(text, start + 1)
    while text[position] not in "]}":
        key = ""
        if opening == "{":
            key, position = _DECODER.raw_decode(text, position)
            position = _skip(text, position)
        value, end = _DECODER.raw_decode(text, position)
        yield _Member(key, value, position)
        position = _skip(text, end)


def _skip(text: str, position: int) -> int:
    separators = _SEPARATORS.match(text, position)
    return separators.end() if separators else position
