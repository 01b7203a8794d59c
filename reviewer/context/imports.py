"""Imports: the names that a statement binds, and the lines that show a reviewer all of a changed file's."""

import re
from collections.abc import Iterator, Mapping, Sequence

from reviewer.change.grammars import grammar_of
from reviewer.context.outline import MAX_LINE, FileOutline, Import
from reviewer.context.spans import Snippet, cost_of, snippets_of
from reviewer.domain.change import FileChange

WILDCARD = "*"
Bindings = Iterator[tuple[str, Import]]

_MAX_STATEMENT = 5_000
_QUOTED = re.compile(r"""["'<]([^"'<>]+)["'>]""")
_SCRIPT_IMPORT = re.compile(
    r"""(?:(?:import|export) (?:type )?)?((?:[\w$]+ ?, ?)?(?:\{[^{}]*\}|\*(?: as [\w$]+)?|[\w$]+))"""
    r""" ?(from|= ?require\(|= await import\() ?["']([^"']+)"""
)
MAX_IMPORT_TOKENS = 6_000
"""For all the files of a chunk. Past it, only imports that changed lines mention are sure to be shown."""

_MAX_STATEMENT_LINES = 200
_MAX_GUARDS = 4
_ANY_LANGUAGE = re.compile(
    r"""\s*(?:(?:pub|export|public|global|@\w+) )*(?:(?:import|require(?:_once)?|include_once|extern crate)"""
    r"""(?: +[^\s=:,(]|['"{]| ?\((?:['"]|__|\s*$))|include ['"_A-Z]|using namespace |mod \w+;)"""
)
"""What the grammars leave out because it binds no name, and the forms that most other languages share."""
_UNPARSED = re.compile(
    r"""\s*(?:(?:from \S+ c?import|cimport|use|using|open|alias|include|source|Import-Module|\.|@use|@forward|@import"""
    r"""|#\s*(?:import|include)|part|export(?= ['"])) +[^\s=:,]|\(:?(?:require|import|use)\b|-(?:import|include\w*)\("""
    r"""|(?:library|require|source)\([\w.'"/]+\)|.*= *(?:require|@import) ?[('"])"""
)
_WORD = re.compile(r"[^\W\d]\w*")
_KEYWORDS = frozenset(("import", "from", "as", "use", "using", "require", "include", "const", "type", "static"))


def bindings(language: str, statement: str) -> Bindings:
    """Each local name with what it stands for; the name is `WILDCARD` where all of a module comes in."""
    text = statement[:_MAX_STATEMENT]
    if language == "python":
        return _python(" ".join(re.sub(r"#.*|[()\\]", " ", text).split()))
    if language in ("javascript", "typescript", "tsx"):
        return _script(" ".join(re.sub(r"(?<=\s)//.*", "", text).split()))
    if language in ("go", "ruby", "c", "cpp"):
        return _quoted(language, text)
    return _qualified(language, " ".join(text.split()))


def _renamed(item: str) -> tuple[str, str]:
    name, _, alias = item.strip().partition(" as ")
    return name.strip(), alias.strip()


def _python(text: str) -> Bindings:
    source, _, names = f" {text}".partition(" import ")
    source = source.removeprefix(" from").strip()
    dots = len(source) - len(source.lstrip("."))
    module = (("./" + "../" * (dots - 1) if dots else "") + source[dots:].replace(".", "/")).rstrip("/")
    for name, alias in map(_renamed, names.split(",")):
        if source:
            yield alias or name, Import(module, name)
        else:
            bound = name if alias else name.partition(".")[0]
            yield alias or bound, Import(bound.replace(".", "/"))


def _script(text: str) -> Bindings:
    if not (match := _SCRIPT_IMPORT.match(text)):
        return
    clause, keyword, module = match.groups()
    whole, _, named = clause.rstrip("}").partition("{")
    for name, alias in (_renamed(item) for item in whole.split(",") if item.strip()):
        yield alias or name, Import(module, "default" if keyword == "from" and name != WILDCARD else "")
    for name, alias in (_renamed(item.replace(":", " as ").strip().removeprefix("type ")) for item in named.split(",")):
        if name:
            yield alias or name, Import(module, name)


def _quoted(language: str, text: str) -> Bindings:
    if (language == "ruby" and not text.startswith("require")) or not (match := _QUOTED.search(text)):
        return
    if language == "go":
        module = re.sub(r"/v\d+$", "", match[1])
        alias = text[: match.start()].strip() or module.rpartition("/")[2]
        yield WILDCARD if alias == "." else alias, Import(module)
    else:
        yield WILDCARD, Import(re.sub(r"\.\w+$", "", match[1]))


def _qualified(language: str, text: str) -> Bindings:
    """Java, Kotlin, Rust, PHP and C#, which all import by a qualified name."""
    text = re.sub(r"^(?:(?:pub(?:\(\w+\))?|global|import|use|using|static|function|const) )+", "", text)
    text = re.sub(r"::|[.\\]", "/", text.partition(";")[0])
    if language == "csharp":
        alias, _, target = text.rpartition("=")
        text = f"{target} as {alias}" if alias else f"{target}/{WILDCARD}"
    prefixes = [""]
    for item, mark in re.findall(r"([^{},]*)([{},]|$)", text):
        if mark == "{":
            prefixes.append(prefixes[-1] + item.strip())
            continue
        target, alias = _renamed(item)
        module, _, name = (prefixes[-1] + target).removesuffix("/self").rpartition("/")
        if target:
            yield alias or name, Import(module, name)
        if mark == "}" and len(prefixes) > 1:
            prefixes.pop()


def import_snippets(files: Sequence[tuple[FileChange, FileOutline]], shown: Mapping[str, set[int]]) -> list[Snippet]:
    """Every import that the diff does not show. Where a file's do not all fit, their heading says so."""
    wanted = [(file, new, sorted(set(_import_lines(new, shown[file.path])) - shown[file.path])) for file, new in files]
    left, snippets = MAX_IMPORT_TOKENS, list[Snippet]()
    for file, new, numbers in sorted(wanted, key=lambda each: len(each[2])):
        given = [number for number in numbers if len(new.lines[number - 1]) <= MAX_LINE]
        if (cost := cost_of(new.lines[number - 1] for number in given)) <= left:
            left -= cost
        else:
            used = {word for line in file.lines("+") for word in _WORD.findall(line.text)} - _KEYWORDS
            given = [number for number in given if used.intersection(_WORD.findall(new.lines[number - 1]))]
        omitted = len(numbers) - len(given)
        given = given or numbers[:1]
        why = f"some of its imports; {omitted} more lines are not shown" if omitted else "its imports"
        # A blank line between two groups of imports costs less than a second heading.
        gaps = [number for number in range(min(given, default=1), max(given, default=1)) if not new.lines[number - 1]]
        lines = [*given, *(number for number in gaps if number not in shown[file.path])]
        snippets += snippets_of(file.path, new.lines, dict.fromkeys(lines, why))
    return snippets


def _import_lines(file: FileOutline, in_diff: set[int]) -> Iterator[int]:
    """The numbers of a file's import lines, without those inside a function that the diff does not reach."""
    parsed, done = grammar_of(file.path) is not None, 0
    for number, (text, code) in enumerate(zip(file.lines, file.code, strict=False), 1):
        start = text[:MAX_LINE]
        looks_like_one = (code.strip() and _ANY_LANGUAGE.match(start)) or (not parsed and _UNPARSED.match(start))
        if number > done and (number in file.import_lines or looks_like_one):
            done = _statement_end(file, number)
            around = file.around(number)
            is_local = parsed and around and around.kind == "function"
            if not (around and is_local and in_diff.isdisjoint(range(around.start, around.end + 1))):
                yield from _guards(file, number)
                yield from range(number, done + 1)


def _statement_end(file: FileOutline, start: int) -> int:
    depth = 0
    for number, code in enumerate(file.code[start - 1 : start + _MAX_STATEMENT_LINES], start):
        depth += sum(map(code.count, "({[")) - sum(map(code.count, ")}]"))
        if depth <= 0 and not code.endswith("\\"):
            return number
    return start


def _guards(file: FileOutline, line: int) -> Iterator[int]:
    """The lines that an indented import stands under: `if TYPE_CHECKING:` or a `def` limits where its names exist."""

    def indent(number: int) -> int:
        return len(file.lines[number - 1]) - len(file.lines[number - 1].lstrip())

    if definition := file.around(line):
        yield definition.line
    depth, found = indent(line), 0
    for number in range(line - 1, max(0, line - _MAX_STATEMENT_LINES), -1):
        if not depth or found == _MAX_GUARDS:
            return
        if file.code[number - 1].strip() and indent(number) < depth:
            depth, found = indent(number), found + 1
            yield number
