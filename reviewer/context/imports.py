"""Imports: the names that a statement binds, and the import lines that some code needs."""

import re
from collections.abc import Iterator

from reviewer.change.grammars import grammar_of
from reviewer.context.outline import MAX_LINE, FileOutline, Import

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
    """Java, Kotlin, Rust, PHP and C#, which all import by a qualified name. Braces nest, as in `a::{b, c::{d}}`."""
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


def used_imports(file: FileOutline, shown: set[int]) -> list[int]:
    """The import lines that name something in the `shown` lines, and those that bind no name, such as `#include`."""
    statements = list(_import_statements(file, shown))
    code = shown.difference(*statements)
    if not any(file.code_at(number).strip() for number in code):
        return []
    bound = {word for name in file.imports for word in _WORD.findall(name)}
    used = bound.intersection(word for number in code for word in _WORD.findall(file.code_at(number)))
    found: set[int] = set()
    for statement in statements:
        words = {number: _WORD.findall(file.lines[number - 1]) for number in statement}
        # The lines without a name say which module it comes from, and under what condition.
        frame = [number for number in statement if bound.isdisjoint(words[number]) and file.code_at(number).strip()]
        naming = [number for number in statement if used.intersection(words[number])]
        if naming or all(map(bound.isdisjoint, words.values())):
            found.update(frame, naming)
    return sorted(found)


def _import_statements(file: FileOutline, shown: set[int]) -> Iterator[list[int]]:
    """The line numbers of each import, without those inside a function that is not shown."""
    parsed, done = grammar_of(file.path) is not None, 0
    for number, (text, code) in enumerate(zip(file.lines, file.code, strict=False), 1):
        start = text[:MAX_LINE]
        looks_like_one = (code.strip() and _ANY_LANGUAGE.match(start)) or (not parsed and _UNPARSED.match(start))
        if number > done and (number in file.import_lines or looks_like_one):
            done = _statement_end(file, number)
            around = file.around(number)
            if not (parsed and around and around.kind == "function" and shown.isdisjoint(around.lines)):
                # `if TYPE_CHECKING:` or a `def` above an import limits where its names exist.
                yield [*reversed(file.lines_above(number)[:_MAX_GUARDS]), *range(number, done + 1)]


def _statement_end(file: FileOutline, start: int) -> int:
    depth = 0
    for number, code in enumerate(file.code[start - 1 : start + _MAX_STATEMENT_LINES], start):
        depth += sum(map(code.count, "({[")) - sum(map(code.count, ")}]"))
        if depth <= 0 and not code.endswith("\\"):
            return number
    return start
