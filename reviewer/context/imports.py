"""Imports: the names that a statement binds, and the lines that hold a changed file's."""

import re
from collections.abc import Iterator

from reviewer.change.grammars import grammar_of
from reviewer.context.outline import MAX_LINE, FileOutline, Import
from reviewer.context.spans import ContextSpan, Kind
from reviewer.domain.change import FileChange

WILDCARD = "*"
Bindings = Iterator[tuple[str, Import]]

_MAX_STATEMENT = 5_000
_QUOTED = re.compile(r"""["'<]([^"'<>]+)["'>]""")
_SCRIPT_IMPORT = re.compile(
    r"""(?:(?:import|export) (?:type )?)?((?:[\w$]+ ?, ?)?(?:\{[^{}]*\}|\*(?: as [\w$]+)?|[\w$]+))"""
    r""" ?(from|= ?require\(|= await import\() ?["']([^"']+)"""
)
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


def import_spans(file: FileChange, new: FileOutline, in_diff: set[int]) -> Iterator[ContextSpan]:
    """All of a file's imports and, in case those do not fit, the ones that added lines use."""
    statements = list(_import_statements(new, in_diff))
    lines = {number for statement in statements for number in statement}
    # A file that only gathers exports has no code that could miss an import.
    if all(number in lines for number, code in enumerate(new.code, 1) if code.strip()):
        return
    # A blank line between two groups of imports costs less than a second heading.
    gaps = {number + 1 for number in lines if number + 2 in lines and not new.lines[number].strip()}
    yield ContextSpan(Kind.ALL_IMPORTS, file.path, sorted(lines | gaps), "its imports", turn=len(lines))
    words = {word for line in file.added - lines for word in _WORD.findall(new.code_at(line))}
    names = words.intersection(new.imports) if new.imports else words
    used = {number for number in lines if names.intersection(_WORD.findall(new.lines[number - 1]))}
    # A statement's first and last lines say which module the name comes from.
    used |= {end for each in statements if used.intersection(each) for end in (each[0], each[-1])}
    yield ContextSpan(Kind.USED_IMPORTS, file.path, sorted(used), "some of its imports")


def _import_statements(file: FileOutline, in_diff: set[int]) -> Iterator[list[int]]:
    """The line numbers of each import, without those inside a function that the diff does not reach."""
    parsed, done = grammar_of(file.path) is not None, 0
    for number, (text, code) in enumerate(zip(file.lines, file.code, strict=False), 1):
        start = text[:MAX_LINE]
        looks_like_one = (code.strip() and _ANY_LANGUAGE.match(start)) or (not parsed and _UNPARSED.match(start))
        if number > done and (number in file.import_lines or looks_like_one):
            done = _statement_end(file, number)
            around = file.around(number)
            is_local = parsed and around and around.kind == "function"
            if not (around and is_local and in_diff.isdisjoint(around.lines)):
                # `if TYPE_CHECKING:` or a `def` above an import limits where its names exist.
                yield [*reversed(file.lines_above(number)[:_MAX_GUARDS]), *range(number, done + 1)]


def _statement_end(file: FileOutline, start: int) -> int:
    depth = 0
    for number, code in enumerate(file.code[start - 1 : start + _MAX_STATEMENT_LINES], start):
        depth += sum(map(code.count, "({[")) - sum(map(code.count, ")}]"))
        if depth <= 0 and not code.endswith("\\"):
            return number
    return start
