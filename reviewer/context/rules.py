"""The team's rules for the files under review, from the base commit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from posixpath import join

from reviewer.config.model import CONFIG_PATH, Config
from reviewer.domain.change import MissingObject, Tree
from reviewer.domain.globs import matches
from reviewer.domain.paths import RULE_NAMES

MAX_RULE_CHARACTERS = 12_000
MAX_TOTAL_CHARACTERS = 30_000
_MAX_NAMED = 10
_LEAST_SHARE = 500


@dataclass(frozen=True)
class TeamRule:
    source: str
    text: str


class Rulebook:
    def __init__(self, base: Tree, config: Config) -> None:
        self._base = base
        self._config = config
        self._read = lru_cache(maxsize=None)(self._text)

    def _text(self, path: str) -> str:
        try:
            return (self._base.read(path) or "").replace("\r\n", "\n").strip()
        except MissingObject:
            return "[Left out: this clone lacks its content.]"

    def for_paths(self, paths: Sequence[str]) -> tuple[TeamRule, ...]:
        """The configured instructions, then the rule files, nearest directory first."""
        # CLAUDE.md is often a copy of AGENTS.md.
        distinct: dict[tuple[str, str], TeamRule] = {}
        for rule in (*self._instructions(paths), *self._files(paths)):
            distinct.setdefault((rule.source.rpartition("/")[0], rule.text), rule)
        return _bounded(list(distinct.values()))

    def _instructions(self, paths: Sequence[str]) -> Iterator[TeamRule]:
        for instruction in self._config.instructions:
            if not instruction.paths:
                yield TeamRule(CONFIG_PATH, instruction.text)
            elif any(matches(instruction.paths, path) for path in paths):
                yield TeamRule(f"{CONFIG_PATH}, for {', '.join(instruction.paths)}", instruction.text)

    def _files(self, paths: Sequence[str]) -> Iterator[TeamRule]:
        directories = {tuple(path.split("/")[:depth]) for path in paths for depth in range(path.count("/") + 1)}
        for directory in sorted(directories, key=lambda parts: (-len(parts), parts)):
            for name in RULE_NAMES:
                source = join(*directory, name)
                if text := self._read(source):
                    yield TeamRule(source, text)


def _bounded(rules: list[TeamRule]) -> tuple[TeamRule, ...]:
    kept: list[TeamRule] = []
    left = MAX_TOTAL_CHARACTERS
    for rule in rules:
        if left < _LEAST_SHARE:
            break
        text = rule.text[: min(left, MAX_RULE_CHARACTERS)]
        left -= len(text) + len(rule.source)
        cut = len(rule.text) - len(text)
        kept.append(TeamRule(rule.source, f"{text}\n[Cut for length: {cut:,} more characters.]") if cut else rule)
    if dropped := [rule.source for rule in rules[len(kept) :]]:
        kept.append(TeamRule("left out", f"[{len(dropped)} more did not fit, from: {', '.join(dropped[:_MAX_NAMED])}]"))
    return tuple(kept)
