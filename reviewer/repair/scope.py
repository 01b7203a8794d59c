"""Where a task lies in the project: its code, its tests, and the place for new code. No model is asked."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from posixpath import basename, dirname, splitext

from reviewer.context.rules import TeamRule
from reviewer.domain.change import Tree, split_lines
from reviewer.domain.paths import is_code, is_docs, is_manifest, is_test, stem, suffix, vocabulary, words
from reviewer.repair.tasks import Task

MOST_FILES = 5
_LAYERS = vocabulary(
    "domain application infrastructure infra adapter adapters presentation interfaces usecase usecases ports"
)
_NOT_NAMES = vocabulary("src main java kotlin lib app model models entity entities aggregate aggregates")
_COMMON = vocabulary("the and for that with when should must not are from this each all any into its has have")
_ABOUT_PLACEMENT = re.compile(r"package|bounded context|aggregate|layer|module|director|folder", re.IGNORECASE)


@dataclass(frozen=True)
class Scope:
    code: tuple[str, ...]
    tests: tuple[str, ...]
    """Those that bear on the code."""
    examples: tuple[str, ...]
    """Another test and the nearest manifest, which show the project's conventions."""


def find_scope(task: Task, tree: Tree) -> Scope:
    tests = [path for path in tree.paths() if is_code(path) and is_test(path)]
    sources = [path for path in tree.paths() if is_code(path) and not is_test(path)]
    code = [task.path] if task.path else _most_relevant(task.text, sources, tree)
    names = {splitext(basename(path))[0] for path in code if not is_docs(path)}
    by_name = [path for path in tests if stem(path) in set(map(stem, code))]
    by_mention = [path for paths in tree.mentions(sorted(names), tests).values() for path in paths]
    related = tuple(dict.fromkeys([*by_name, *sorted(by_mention)]))[:MOST_FILES]
    alike = [path for path in tests if is_runnable(path) and suffix(path) in set(map(suffix, code or tests))]
    manifests = [
        p for p in tree.paths() if is_manifest(p) and "lock" not in p and "".join(code[:1]).startswith(dirname(p))
    ]
    nearest = sorted(manifests, key=lambda path: -path.count("/"))
    return Scope(tuple(code), related, (*([] if related else alike[:1]), *nearest[:1]))


def is_runnable(path: str) -> bool:
    """A file of tests, as opposed to a helper or a fixture beside them."""
    return is_code(path) and is_test(basename(path)) and basename(path) != "conftest.py"


def placement(scope: Scope, rules: Sequence[TeamRule]) -> Iterator[str]:
    if not scope.code:
        yield "No related code was found, so new code follows the layout of the repository."
    for path in scope.code[:1]:
        folders = path.split("/")[:-1]
        yield f"New code goes beside `{path}`, in {f'the package `{dirname(path)}`' if folders else 'the root'}."
        layer = next((n for n, name in enumerate(folders) if name.lower() in _LAYERS), None)
        if layer is None:
            yield "Its path names no layer, so no bounded context or aggregate is assumed."
            continue
        outer, inner = ([n for n in part if n not in _NOT_NAMES] for part in (folders[:layer], folders[layer + 1 :]))
        yield f"Bounded context: `{outer[-1] if outer else 'the whole project'}`. Layer: `{folders[layer]}`."
        if folders[layer].lower() == "domain":
            yield f"Aggregate: `{inner[0] if inner else splitext(basename(path))[0]}`."
    for path in filter(is_test, (*scope.tests, *scope.examples)):
        yield f"New tests go in or beside `{path}`."
        break
    for rule in rules:
        lines = [line.strip("-*# ") for line in split_lines(rule.text) if _ABOUT_PLACEMENT.search(line)]
        yield from (f"{rule.source} says: {line[:300]}" for line in lines[:MOST_FILES])


def _most_relevant(requirement: str, sources: Sequence[str], tree: Tree) -> list[str]:
    """A word counts for more the fewer files hold it, and most when it is in a file's path."""
    terms = {term for term in re.findall(r"\w{3,60}", requirement) if term.lower() not in _COMMON}
    lowered = {term.lower() for term in terms}
    scores = {path: 3.0 * len(words(path) & lowered) + 10 * (path in requirement) for path in sources}
    for paths in tree.mentions(terms | lowered, sources).values():
        scores |= {path: scores[path] + 1 / len(paths) for path in paths}
    ranked = sorted(sources, key=lambda path: (-scores[path], path))
    return [path for path in ranked if scores[path] or len(sources) <= MOST_FILES][:MOST_FILES]
