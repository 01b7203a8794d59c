"""Parses a file with ast-grep: for its outline, and to tell whether an edit breaks it."""

import ast
import json
import re
import tomllib
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Literal

import yaml
from ast_grep_py import SgNode

from reviewer.change.comments import blanked
from reviewer.change.grammars import MAX_PARSED_LINE, Grammar, grammar_for, nodes_of
from reviewer.context.imports import WILDCARD, bindings
from reviewer.context.outline import Definition, FileOutline, Import, plain_outline
from reviewer.domain.change import split_lines
from reviewer.domain.paths import suffix

MAX_PARSED_CHARACTERS = 1_000_000

_MAX_DEPTH = 20
_FUNCTION_VALUES = ("arrow_function", "function_expression", "generator_function")
_NAME_FIELDS = ("name", "declarator", "left", "key", "property", "field")
_NEEDS_BODY = ("struct_specifier", "union_specifier", "enum_specifier", "class_specifier")
_WRAPPERS = ("decorated_definition", "template_declaration")
_OPENS_BLOCK = re.compile(r":\s*+(?:#.{0,500})?\Z")

_FAULT_LINES = 20
# Type parameters, template strings, f-strings that nest quotes, `except A, B`, lazy imports, and IPython's commands.
_NEWER_PYTHON = re.compile(
    r"""^\s*+(?:type \w|(?:async def|def|class) \w++\[|except\*? [\w.]++,|lazy |[%!][%\w])"""
    r"""|\b(?:r?t|tr)["']|\b(?:r?f|fr)(["'])(?:(?!\1).){0,200}\{"""
)
# PyYAML predates a tab between tokens, and a question mark inside a flow scalar.
_NEWER_YAML = re.compile(r"\S[\t?]")
_YAML_TEMPLATE = re.compile(r"^[ \t]*+(?:\{[{%]|<%)|\{\{-? (?:[.$]|include |toYaml )", re.MULTILINE)
_COMMENTED_JSON = re.compile(
    r"(?:^|/)(?:\.vscode/[^/]+|[tj]sconfig[\w.-]*|\.?devcontainer|\.\w+rc|appsettings[\w.]*|deno|turbo|renovate)\.json$"
)
# An operator with nothing after it, a type left out, an ellipsis for code, and a sentence.
_NEVER_CODE = re.compile(
    r"\s(?::?=|[=!]==?|[+/-]|&&|\|\|)\s*+[;)}]|:=\s*+$|\w: =\s"
    r"|^\s*+(?:\.\.\.|…)\s*+$|^\s*+[A-Za-z]++(?: [a-z]++){4,}\.?$"
)
_OTHER_BRANCH = re.compile(r"^[ \t]*+#[ \t]*+el", re.MULTILINE)
"""Each branch of a preprocessor's conditional may open the same block."""
_MACRO = re.compile(r"^\s*+[A-Z]\w*_\w*+(?:\(.*\))?$|^\s*+[A-Z]{2,}+(?:\(.*\))?$")


def parses(path: str, text: str) -> bool | None:
    """Whether the text parses.

    False only where the text is surely broken, and None where that cannot be told: parsers lag their languages.
    """
    if len(text) > MAX_PARSED_CHARACTERS:
        return None
    # These have exact parsers. ast-grep's accepts Python that is wrongly indented.
    exact: dict[str, Callable[[str], object]] = {
        ".py": _parse_python,
        ".json": _parse_commented_json if _COMMENTED_JSON.search(path) else json.loads,
        ".ipynb": json.loads,
        ".toml": tomllib.loads,
        ".yml": _parse_yaml,
        ".yaml": _parse_yaml,
    }
    if not (parse := exact.get(suffix(path))):
        return _parses_by_grammar(path, text)
    try:
        parse(text)
    except SyntaxError as error:
        newer = not isinstance(error, IndentationError) and _NEWER_PYTHON.search(error.text or "")
        return None if newer and _parses_by_grammar(path, text) is not False else False
    except yaml.MarkedYAMLError as error:
        rest = text[max(0, error.problem_mark.index - 1) :] if error.problem_mark else ""
        return None if _YAML_TEMPLATE.search(text) or _NEWER_YAML.match(rest) else False
    except (ValueError, RecursionError, MemoryError, yaml.YAMLError):
        return False
    return True


def _parses_by_grammar(path: str, text: str) -> bool | None:
    """As `parses`, by ast-grep.

    A grammar also rejects valid code that it does not know, so False needs a second sign.
    """
    if not (grammar := grammar_for(path, text)):
        return None
    root = grammar.parse(text)
    if not (faults := _faults(root)):
        return True
    lines = text.split("\n")
    faulty = {line for fault in faults for line in lines[_first(fault) - 1 : _last(fault)][:_FAULT_LINES]}
    broken = (
        (_is_unbalanced(root) and not _OTHER_BRANCH.search(text))
        or any(map(_NEVER_CODE.search, faulty))
        or any(map(_has_open_quote, faults))
        or (grammar.language in ("javascript", "tsx") and _has_open_tag(root, text))
        or any(not _faults(grammar.parse(ended)) for ended in _completions(text, faults[0], grammar))
    )
    return False if broken else None


def _faults(root: SgNode) -> list[SgNode]:
    # A token that the parser had to make up, such as a missing `;`, has no text.
    made_up = (node for node in root.find_all(regex="^$") if not node.is_named() or "identifier" in node.kind())
    return sorted([*root.find_all(kind="ERROR"), *made_up], key=lambda node: node.range().start.index)


def _is_unbalanced(root: SgNode) -> bool:
    tokens = root.find_all(regex=r"^\S{0,2}[()\[\]{}]$")
    brackets = "".join(token.text() for token in tokens if token.is_leaf() and not token.is_named())
    return any(brackets.count(opening) != brackets.count(closing) for opening, closing in ("()", "[]", "{}"))


def _has_open_quote(fault: SgNode) -> bool:
    tokens = Counter(child.text() for child in fault.children() if not child.is_named())
    return any(tokens[quote] % 2 and fault.text().count(quote) % 2 for quote in "\"'`")


def _has_open_tag(root: SgNode, text: str) -> bool:
    opened = Counter(name.text() for tag in root.find_all(kind="jsx_opening_element") if (name := tag.field("name")))
    closed = Counter(re.findall(r"</\s*+([^\s<>]++)", text))
    return bool(opened - closed)


def _completions(text: str, fault: SgNode, grammar: Grammar) -> Iterator[str]:
    """The text with the `end` or the semicolon that may have been forgotten."""
    if grammar.language == "ruby":
        yield f"{text}\nend\n"
    place = fault.range()
    for index in {place.start.index, place.end.index} if grammar.needs_semicolons else ():
        before, after = text[:index].rstrip(), text[index:]
        if re.match(r"[ \t]*+(?:[}\r\n]|//|\Z)", after) and not _MACRO.search(before.rpartition("\n")[2]):
            yield f"{before};{after}"


def _parse_commented_json(text: str) -> object:
    for optional in (r"//[^\n]*+|/\*.*?(?:\*/|\Z)", r",(?=\s*+[}\]])"):
        text = re.sub(rf'("(?:[^"\\\n]|\\.)*+"?)|{optional}', lambda found: found[1] or "", text, flags=re.DOTALL)
    return json.loads(text)


def _parse_python(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def only_gains_annotations(before: str, after: str) -> bool:
    """Whether a Python header that had no annotations is the same but for having some now."""
    try:
        old, new = (_parse_python(f"{text}\n pass" if _OPENS_BLOCK.search(text) else text) for text in (before, after))
        for node in ast.walk(new):
            if isinstance(node, ast.arg):
                node.annotation = None
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                node.returns = None
        match new.body:
            case [ast.AnnAssign(target=target, value=ast.expr() as value)]:
                new.body = [ast.Assign([target], value)]
        return ast.dump(old) == ast.dump(new)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False


def _parse_yaml(text: str) -> object:
    return list(yaml.compose_all(text, yaml.BaseLoader))


def outline_of(path: str, text: str) -> FileOutline:
    parsed = "\n".join(line if len(line) <= MAX_PARSED_LINE else "" for line in text.split("\n"))
    if not (grammar := grammar_for(path, parsed)):
        return plain_outline(path, text)
    lines, text = split_lines(text), parsed
    root = grammar.parse(text)
    imports: dict[str, Import] = {}
    wildcards, import_lines = [], set[int]()
    for node in nodes_of(root, grammar.imports):
        for alias, target in bindings(grammar.language, node.text()):
            import_lines.update(range(_first(node), _last(node) + 1))
            if alias == WILDCARD:
                wildcards.append(target.module)
            else:
                imports.setdefault(alias, target)
    definitions = (found for found in _definitions(path, root, grammar) if found.line not in import_lines)
    prose = (node.range() for node in nodes_of(root, f"{grammar.comments} {grammar.strings}"))
    code = split_lines(blanked(text, ((place.start.index, place.end.index) for place in prose)))
    # Most lines hold no prose, and thousands of outlines may be kept: those lines are stored once.
    stored = {line: line for line in lines}
    code = [stored.get(line, line) for line in code]
    bare_calls = grammar.language == "ruby"
    return FileOutline(
        path, lines, code, tuple(definitions), imports, tuple(wildcards), frozenset(import_lines), bare_calls
    )


def _first(node: SgNode) -> int:
    return node.range().start.line + 1


def _last(node: SgNode) -> int:
    end = node.range().end
    return max(_first(node), end.line + bool(end.column))


def _definitions(path: str, root: SgNode, grammar: Grammar) -> Iterator[Definition]:
    functions, types = grammar.functions.split(), grammar.types.split()
    anonymous = " ".join(_FUNCTION_VALUES) if grammar.family == "javascript" else ""
    anonymous_end = 0
    # The definitions around the current node, outermost first, each with the offset of its end.
    enclosing: list[tuple[int, Definition]] = []
    for node in nodes_of(root, f"{grammar.functions} {grammar.types} {grammar.values} {anonymous}"):
        place, node_kind = node.range(), node.kind()
        if node_kind in _FUNCTION_VALUES:
            anonymous_end = max(anonymous_end, place.end.index)
            continue
        while enclosing and enclosing[-1][0] <= place.start.index:
            enclosing.pop()
        outer = enclosing[-1][1] if enclosing else None
        local = outer is not None and (outer.local or outer.kind == "function")
        value = node.field("value") or node.field("right")
        kind: Literal["function", "type", "value"]
        if value and value.kind() in _FUNCTION_VALUES:
            kind, body = "function", value.field("body")
        else:
            kind = "function" if node_kind in functions else "type" if node_kind in types else "value"
            body = node.field("body")
        # A local variable or an object's key is no definition, and nor is `struct point` without its fields.
        if kind == "value" and (local or node_kind == "pair" or place.start.index < anonymous_end):
            continue
        if node_kind in _NEEDS_BODY and not body:
            continue
        if len(enclosing) >= _MAX_DEPTH or not (named := _name(node)):
            continue
        name, line, owner = named
        parent = node.parent() if kind != "value" else None
        start = _first(parent if parent and parent.kind() in _WRAPPERS else node)
        if outer and not owner and outer.kind != "function":
            owner = outer.name
        header_end = _header_end(node, body, line) if kind != "value" else line
        definition = Definition(path, name, kind, start, line, header_end, _last(node), owner, local)
        enclosing.append((place.end.index, definition))
        yield definition


def _header_end(node: SgNode, body: SgNode | None, line: int) -> int:
    body = body or next((child for child in node.children() if child.kind().endswith("_body")), None)
    before = body.prev() if body else None
    while before and before.kind() == "comment":
        before = before.prev()
    return max(line, _last(before or node))


def _name(node: SgNode) -> tuple[str, int, str] | None:
    """A definition's name, its line, and the owner that is written with it, as in Go and C++."""
    owner = ""
    if receiver := node.field("receiver"):
        owner = "".join(re.findall(r"\w+", receiver.text().partition("[")[0])[-1:])
    named: SgNode | None = node.field("type") if node.kind() == "impl_item" else node
    while named and not named.is_leaf():
        if scope := named.field("scope"):
            owner = scope.text().partition("<")[0]
        inner = next(filter(None, map(named.field, _NAME_FIELDS)), None)
        named = inner or next(filter(_leads_to_name, named.named_children()), None)
    match = named and re.match(r"[#$~]?(\w+)", named.text())
    return (match[1], _first(named), owner) if named and match else None


def _leads_to_name(node: SgNode) -> bool:
    return node.kind().endswith(("identifier", "declarator", "variable_declaration")) or node.kind() == "name"
