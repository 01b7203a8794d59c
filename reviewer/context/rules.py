"""The team's rules for the files under review, from the base commit, and the lessons that it has taught."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from itertools import chain
from posixpath import dirname, join, normpath

from reviewer.config.model import CONFIG_PATH, Config, Instruction
from reviewer.context.links import Links
from reviewer.context.rule_formats import (
    RuleFileError,
    RuleScope,
    ScopedRule,
    imports_in,
    read_rules,
    without_gemini_ignores,
)
from reviewer.domain.change import MissingObject, Tree
from reviewer.domain.lessons import Lesson
from reviewer.domain.paths import is_docs, matches
from reviewer.domain.plural import first_few
from reviewer.domain.rule_files import RuleFile, is_rules, rule_file

MAX_RULE_CHARACTERS = 12_000
"""For each rule but the main file, which may take the total."""
MAX_TOTAL_CHARACTERS = 30_000
MAX_IMPORT_DEPTH = 5
MAX_IMPORTS = 50
"""For one rule file, through all levels."""
MAX_LESSONS = 20
"""In one prompt."""

_MAIN_FILES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md")
_MAX_NAMED = 10
_FIRST_SHARE = 1_000
"""Each rule gets this much before any gets more, so that a long document cannot push out a short rule."""
_ABSENT = "[Left out: this clone lacks its content.]"


@dataclass(frozen=True)
class TeamRule:
    source: str
    text: str
    id: str = field(default="", compare=False)
    """It changes with the rule's text or scope. A note on what was left out has none."""
    path: str = field(default="", compare=False)
    """The file that holds it."""
    lesson: Lesson | None = None

    @property
    def name(self) -> str:
        """How a finding that it closes refers to it."""
        return f"lesson {self.id}, taught by {self.lesson.by}" if self.lesson else f"the rule in {self.source}"


@dataclass
class RuleIndex:
    """Every rule of a commit, whatever changed."""

    rules: list[ScopedRule] = field(default_factory=list)
    """Nearest directory first, each followed by what it imports."""
    reached: set[str] = field(default_factory=set)
    """The files and links that imports and symlinks lead to. Some may not exist: a change that adds one adds rules."""
    problems: list[tuple[RuleScope, str]] = field(default_factory=list)
    """What could not be read, as a sentence, with the paths that go without it."""

    @property
    def main(self) -> ScopedRule | None:
        """The root's `AGENTS.md`, or else the file that stands in for it. It comes first and is not cut."""
        found = (rule for path in _MAIN_FILES for rule in self.rules if rule.path == path and rule.automatic)
        return next((rule for rule in found if rule.scope == RuleScope()), None)

    def limit(self, rule: ScopedRule) -> int:
        """The most characters of it that a prompt may hold. A copy of the main file is given as that file."""
        return MAX_TOTAL_CHARACTERS if self.main and rule.text == self.main.text else MAX_RULE_CHARACTERS


class Rulebook:
    def __init__(self, base: Tree, config: Config, lessons: Sequence[Lesson] = ()) -> None:
        self._base = base
        self._lessons = lessons
        self._config = config

    def for_paths(self, paths: Sequence[str], topics: Sequence[str] = ()) -> tuple[TeamRule, ...]:
        """The main file, the configured instructions, the other files, and lessons. What is cut says so."""
        shares = self._shares(paths)
        kept = [_cut(rule, share) for rule, share in shares.items() if share]
        if dropped := [rule.source for rule, share in shares.items() if not share]:
            kept.append(TeamRule("left out", f"[{len(dropped)} more did not fit: {first_few(dropped, _MAX_NAMED)}]"))
        return *kept, *map(_from_lesson, self._lessons_for(paths, topics)[:MAX_LESSONS])

    @cached_property
    def ids(self) -> frozenset[str]:
        """Those of all rules and lessons in force, for whatever path."""
        from_files = (_from_file(rule) for rule in self.index.rules if rule.automatic)
        rules = (*map(_from_instruction, self._config.instructions), *from_files, *map(_from_lesson, self._lessons))
        return frozenset(rule.id for rule in rules)

    def warnings(self, prompts: Iterable[Sequence[str]]) -> tuple[str, ...]:
        """What the team should know of rules that do not reach a prompt whole. Each prompt is given by its paths."""
        problems, cut = list[str](), list[str]()
        for paths in prompts:
            if len(self._lessons_for(paths, ())) > MAX_LESSONS:
                problems.append(f"Over {MAX_LESSONS} lessons apply; a prompt gets those nearest in path and topic.")
            problems += (problem for scope, problem in self.index.problems if any(map(scope.covers, paths)))
            cut += (rule.source for rule, share in self._shares(paths).items() if share < len(rule.text))
        problems = list(dict.fromkeys(problems))
        if more := problems[_MAX_NAMED:]:
            problems[_MAX_NAMED:] = [f"{len(more)} more problems with rule files; `reviewer doctor` lists them."]
        if cut:
            problems.append(
                f"Rules were cut or left out for length: {first_few(list(dict.fromkeys(cut)), _MAX_NAMED)}. All may"
                f" take {MAX_TOTAL_CHARACTERS:,} characters, and each but the root's AGENTS.md {MAX_RULE_CHARACTERS:,};"
                " shorten or scope them."
            )
        return tuple(problems)

    def rule_file_test(self) -> Callable[[str], bool]:
        """Tells whether a change to a path changes the rules. It still works once the commit is closed."""
        reached = self.index.reached
        folders = {link: self._links.follow(link).path for link in self._rule_folder_links}

        def holds_rules(path: str) -> bool:
            linked = (link + path.removeprefix(to) for link, to in folders.items() if to and path.startswith(f"{to}/"))
            return path in reached or any(map(self._rule_file, (path, *linked)))

        return holds_rules

    @cached_property
    def index(self) -> RuleIndex:
        index = RuleIndex()
        for path, file in self._files():
            index.reached.update(self._passed_through(path))
            try:
                rules = self._rules_in(path, file)
            except RuleFileError as error:
                index.problems.append((RuleScope(file.directory), f"The rule file {path} {error}, so it is not used."))
                continue
            for rule in rules:
                index.rules += [rule, *self._imports(rule, index)]
        index.rules = [rule for rule in index.rules if rule.text]
        index.problems += (
            (rule.scope, f"The rule file {rule.path} is missing from this partial clone, so it is not used.")
            for rule in index.rules
            if rule.text == _ABSENT
        )
        return index

    def _shares(self, paths: Sequence[str]) -> dict[TeamRule, int]:
        """The rules for these paths in the prompt's order, with how many characters of each fit."""
        main = [_from_file(self.index.main)] if self.index.main else []
        instructions = [
            _from_instruction(each)
            for each in self._config.instructions
            if not each.paths or any(matches(each.paths, path) for path in paths)
        ]
        files = [rule for rule in map(_from_file, self._applying(paths)) if rule not in main]
        shares, left = dict.fromkeys([*main, *instructions, *files], 0), MAX_TOTAL_CHARACTERS
        # The budget is handed out in rounds, each of which raises its rules' shares to a limit.
        for rules, limit in (
            (instructions, _FIRST_SHARE),
            (main, MAX_TOTAL_CHARACTERS),
            (files, _FIRST_SHARE),
            # Documents that rule files import, such as long how-tos, get the rest last.
            ([*instructions, *sorted(files, key=lambda rule: is_docs(rule.path))], MAX_RULE_CHARACTERS),
        ):
            for rule in rules:
                heading = 0 if shares[rule] else len(rule.source)
                share = min(len(rule.text), limit, shares[rule] + left - heading)
                if share >= min(len(rule.text), _FIRST_SHARE):
                    left -= share - shares[rule] + heading
                    shares[rule] = share
        return shares

    def _applying(self, paths: Sequence[str]) -> list[ScopedRule]:
        """Each text once: CLAUDE.md is often a copy of AGENTS.md, links to it or imports it."""
        rules = [rule for rule in self.index.rules if rule.automatic and any(map(rule.scope.covers, paths))]
        everywhere = {rule.text for rule in rules if rule.scope == RuleScope()}
        distinct = {(main.scope, main.text): main} if (main := self.index.main) else {}
        for rule in rules:
            if rule.scope == RuleScope() or rule.text not in everywhere:
                distinct.setdefault((rule.scope, rule.text), rule)
        return list(distinct.values())

    def _lessons_for(self, paths: Sequence[str], topics: Sequence[str]) -> list[Lesson]:
        """Those about these very files first, then those that share the most words with them, then the newest."""
        wanted = _long_words(*paths, *topics)

        def nearness(lesson: Lesson) -> tuple[object, ...]:
            shared = (len(wanted & _long_words(*texts)) for texts in (lesson.topics, [lesson.text]))
            return bool(lesson.paths), *shared, lesson.at, lesson.id

        covering = (lesson for lesson in self._lessons if not lesson.paths or any(map(lesson.covers, paths)))
        return sorted(covering, key=nearness, reverse=True)

    @cached_property
    def _links(self) -> Links:
        return Links(self._base)

    @cached_property
    def _rule_folder_links(self) -> list[str]:
        """The links that may be a folder of rules. Every tool keeps its own under a name that starts with a dot."""
        return [link for link in self._links.targets if self._config.rules or "/." in f"/{link}"]

    def _passed_through(self, path: str) -> list[str]:
        """The links on the way to a file, and the file itself."""
        end = self._links.follow(path)
        return [*end.links, end.path or path]

    def _exists(self, path: str) -> bool:
        return self._base.has(self._links.follow(path).path or path)

    def _rule_file(self, path: str) -> RuleFile | None:
        return rule_file(path) or (RuleFile("", "plain", -1) if matches(self._config.rules, path) else None)

    def _files(self) -> list[tuple[str, RuleFile]]:
        """The rule files, deepest directory first. Those in a linked folder go by their path through the link."""
        linked = {link: list(self._links.paths_below(link)) for link in self._rule_folder_links}
        names = {*self._base.paths(), *self._links.targets, *chain.from_iterable(linked.values())}
        folders = {dirname(path) for paths in linked.values() for path in paths}
        found = {
            path: file
            for path in sorted(names - folders - {link for link, paths in linked.items() if paths})
            if (file := self._rule_file(path)) and not matches(self._config.never_send, path)
        }
        # A `.greptile/` folder replaces the `greptile.json` beside it.
        for directory in {file.directory for path, file in found.items() if "/.greptile/" in f"/{path}"}:
            found.pop(f"{directory}greptile.json", None)
        return sorted(found.items(), key=lambda pair: (-pair[1].directory.count("/"), pair[1].directory, pair[1].order))

    def _rules_in(self, path: str, file: RuleFile) -> list[ScopedRule]:
        if (text := self._text(path)) == _ABSENT:
            return [ScopedRule(path, text, RuleScope(file.directory))]
        rules = read_rules(path, text, file.form, file.directory)
        if path.endswith(".gemini/styleguide.md") and self._exists(settings := join(dirname(path), "config.yaml")):
            rules = [without_gemini_ignores(rule, settings, self._text(settings)) for rule in rules]
        return [replace(rule, automatic=True) for rule in rules] if matches(self._config.rules, path) else rules

    def _text(self, path: str) -> str:
        if (real := self._links.follow(path).path) is None:
            raise RuleFileError("is a link that leaves the repository or goes in a circle")
        if matches(self._config.never_send, real):
            raise RuleFileError("is a link to a file under `never_send`")
        if not self._base.has(real):
            raise RuleFileError("is a link to no file")
        try:
            text = self._base.read(real)
        except MissingObject:
            return _ABSENT
        if text is None:
            raise RuleFileError("is too large, or not UTF-8 text")
        return text.replace("\r\n", "\n").replace("\r", "\n").strip()

    def _imports(self, rule: ScopedRule, index: RuleIndex) -> Iterator[ScopedRule]:
        """The files that a rule refers to, directly or not, each once and with that rule's scope."""
        seen, pending = {rule.path}, [(rule.path, name, 1) for name in rule.references]
        for importer, name, depth in pending:
            path = self._locate(importer, name)
            if path in seen:
                continue
            index.reached.update(self._passed_through(path))
            # Most `@` words that name no file are people and packages.
            if not self._exists(path) and not is_docs(path) and not is_rules(path):
                continue
            try:
                self._check_import(path, too_many=depth > MAX_IMPORT_DEPTH or len(seen) > MAX_IMPORTS)
                text = self._text(path)
            except RuleFileError as error:
                index.problems.append((rule.scope, f"{importer} imports {name}, which {error}, so it is not used."))
                continue
            seen.add(path)
            if is_docs(path) or is_rules(path):
                pending += ((path, inner, depth + 1) for inner in imports_in(text))
            yield ScopedRule(path, text, rule.scope, automatic=rule.automatic)

    def _locate(self, importer: str, name: str) -> str:
        """Beside the importing file or the file that it links to, or else from the root, as people often write it."""
        folders = [dirname(importer), dirname(self._links.follow(importer).path or importer)]
        if not name.startswith(("./", "../")):
            folders.append("")
        paths = [normpath(join(folder, name)) for folder in folders]
        return next(filter(self._exists, paths), paths[0])

    def _check_import(self, path: str, *, too_many: bool) -> None:
        if path.startswith(("/", "../")) or "~" in path.split("/"):
            raise RuleFileError("is outside the repository")
        if matches(self._config.never_send, path):
            raise RuleFileError("is under `never_send`")
        if not self._exists(path):
            raise RuleFileError("does not exist")
        if too_many:
            raise RuleFileError(f"is past the limit of {MAX_IMPORT_DEPTH} levels or {MAX_IMPORTS} files")


def _rule(source: str, text: str, path: str) -> TeamRule:
    return TeamRule(source, text, sha256(f"{source}\0{text}".encode(errors="replace")).hexdigest()[:8], path)


def _from_instruction(instruction: Instruction) -> TeamRule:
    scope = f", for {', '.join(instruction.paths)}" if instruction.paths else ""
    return _rule(CONFIG_PATH + scope, instruction.text, CONFIG_PATH)


def _from_file(rule: ScopedRule) -> TeamRule:
    """Named by its path, and by its scope where the path does not tell."""
    is_plain = not rule.scope.globs and rule.path.startswith(rule.scope.directory)
    return _rule(rule.path if is_plain else f"{rule.path}, for {rule.scope}", rule.text, rule.path)


def _from_lesson(lesson: Lesson) -> TeamRule:
    scope = f", for {first_few(lesson.paths, _MAX_NAMED)}" if lesson.paths else ""
    about = f", about {first_few(lesson.topics, _MAX_NAMED)}" if lesson.topics else ""
    return TeamRule(f"lesson {lesson.id}{scope}{about}", lesson.text, lesson.id, lesson=lesson)


def _long_words(*texts: str) -> set[str]:
    return set(re.findall(r"[^\W_]{4,}", " ".join(texts).casefold()))


def _cut(rule: TeamRule, share: int) -> TeamRule:
    cut = len(rule.text) - share
    return replace(rule, text=f"{rule.text[:share]}\n[Cut for length: {cut:,} more characters.]") if cut else rule
