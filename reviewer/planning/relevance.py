"""Whether a changed file holds anything for the role that its path suggests. Whatever cannot be told counts as yes."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from posixpath import basename
from typing import Any

from reviewer.domain.change import FileChange, Tree, read_if_here, split_lines
from reviewer.domain.paths import is_code, suffix, vocabulary, words

_HASH_COMMENTS = vocabulary(".py .pyi .rb .sh .bash .yml .yaml .toml .tf .txt .in .cfg .ex .exs .pl .r .ps1")
_SLASH_COMMENTS = vocabulary(
    ".js .jsx .mjs .cjs .ts .tsx .mts .cts .go .java .kt .kts .scala .rs .cs .php .c .h .cc .cpp .hpp .swift .dart"
    " .css .scss .less .gradle"
)
_HASH_COMMENT = re.compile(r"#(?: |$)")
_SLASH_COMMENT = re.compile(r"(?://+(?: .*)?|/\*(?:(?!\*/).)*\*/|\*(?: [^{};*]*)?)$")
"""Not a line that only opens or closes a comment: those can switch the code between them off."""
_DIRECTIVE = re.compile(r"[@=]|\$\{\{|\+build|\b(?:noqa|nosec|pragma|ignore|disable|syntax|output)\b", re.IGNORECASE)
"""A comment that holds one of these may be read by a tool."""

_INTERFACE = re.compile(
    r"</[\w.:-]*>|/>|\b(?:use[A-Z]\w*|createElement|createContext|createSignal|styled|css|className|render\w*)\b"
    r"""|\b(?:document|window)\.|['"](?:p?react|vue|solid-js|svelte|@emotion|@mui|[^'"\n]*\.s?css['"])"""
)
_STYLE_WORDS = vocabulary("theme themes theming tokens styles palette tailwind designsystem")
_OPERATIONS = re.compile(
    r"subprocess|child_process|os/exec|\b(?:exec\w*|spawn\w*|system|popen|shell|ssh|scp|rsync|fabric|sh)\b|docker|kube"
    r"|k8s|helm|terraform|pulumi|ansible|cdk|cloud|aws|boto|azure|gcp|gcs|s3|vercel|heroku|upload|publish|release"
    r"|rollout|rollback|artifact|registry|cluster|replica|\bimage|\benv|secret|migrat|#!",
    re.IGNORECASE,
)
_SCRIPTS = vocabulary(".sh .bash .ps1")
_METADATA = vocabulary("version description keywords author authors maintainers contributors homepage bugs license")
_NO_DEPENDENCIES: dict[str, tuple[Callable[[str], Any], frozenset[str]]] = {
    "package.json": (json.loads, _METADATA | vocabulary("funding prettier eslintConfig jest")),
    "composer.json": (json.loads, _METADATA),
    "Cargo.toml": (tomllib.loads, frozenset(f"package.{key}" for key in _METADATA) | {"lints"}),
    "pyproject.toml": (
        tomllib.loads,
        frozenset(
            f"{table}.{key}" for table in ("project", "tool.poetry") for key in (*_METADATA, "classifiers", "urls")
        )
        | {f"tool.{name}" for name in vocabulary("ruff black isort mypy pyright pytest coverage pylint codespell")},
    ),
}
"""By manifest: its parser, and the keys that are known to decide nothing about what is installed or run."""


def changes_code(file: FileChange) -> bool:
    """Whether more changed than blank lines and plain comments."""
    if file.status != "modified" or file.notes or not file.hunks:
        return True
    return any(_is_code(file.path, line.text) for kind in "+-" for line in file.lines(kind))


def new_code_lines(file: FileChange) -> int:
    """How many added lines are neither blank, plain comments, nor removed lines with other indentation."""
    added, removed = (Counter(line.text.strip() for line in file.lines(kind)) for kind in "+-")
    return sum(count for text, count in (added - removed).items() if _is_code(file.path, text))


def changes_interface(head: Tree, file: FileChange) -> bool:
    """Whether the change can affect the user interface.

    A `.tsx` or `.jsx` file may be plain logic, with no markup, hook or style in it.
    """
    if not changes_code(file):
        return False
    may_be_logic = suffix(file.path) in (".tsx", ".jsx") and not words(file.path) & _STYLE_WORDS
    return not may_be_logic or _may_hold(_INTERFACE, head, file)


def changes_deployment(head: Tree, file: FileChange) -> bool:
    """Whether the change can affect a deployment.

    Application code may be named after deployments, such as a page that lists them, and operate nothing.
    """
    if not changes_code(file):
        return False
    return not is_code(file.path) or suffix(file.path) in _SCRIPTS or _may_hold(_OPERATIONS, head, file)


def changes_dependencies(head: Tree, file: FileChange) -> bool:
    """Whether a manifest changed in more than the project's own version, description and linter settings."""
    if not changes_code(file):
        return False
    text = file.status == "modified" and read_if_here(head, file.path)
    if not text or basename(file.path) not in _NO_DEPENDENCIES:
        return True
    parse, harmless = _NO_DEPENDENCIES[basename(file.path)]
    try:
        before, after = (dict(_settings(parse(each), harmless)) for each in (_before(file, text), text))
    except (ValueError, RecursionError):
        return True
    return before != after


def _is_code(path: str, text: str) -> bool:
    ending, text = suffix(path), text.strip()
    hashed = ending in _HASH_COMMENTS or basename(path).startswith("Dockerfile")
    is_comment = _HASH_COMMENT.match(text) if hashed else ending in _SLASH_COMMENTS and _SLASH_COMMENT.match(text)
    return bool(text) and not (is_comment and not _DIRECTIVE.search(text))


def _may_hold(pattern: re.Pattern[str], head: Tree, file: FileChange) -> bool:
    """Whether the file has the pattern, before or after the change, or cannot be read to tell."""
    text = "" if file.status == "deleted" else read_if_here(head, file.path)
    return text is None or any(map(pattern.search, (text, *(line.text for line in file.lines("-")))))


def _before(file: FileChange, text: str) -> str:
    """The file's old text, from its new text and its diff."""
    rows = {number: [] if number in file.added else [line] for number, line in enumerate(split_lines(text), 1)}
    for line in reversed(list(file.lines("-"))):
        rows.setdefault(line.new, []).insert(0, line.text)
    return "\n".join(line for number in sorted(rows) for line in rows[number])


def _settings(value: object, harmless: frozenset[str], key: str = "") -> Iterator[tuple[str, object]]:
    """Each value of a document by its dotted key, without those under a harmless key."""
    if not isinstance(value, dict):
        yield key, value
        return
    for name, inner in value.items():
        if (dotted := f"{key}.{name}".removeprefix(".")) not in harmless:
            yield from _settings(inner, harmless, dotted)
