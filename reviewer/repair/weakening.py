"""Whether a change to a test file takes anything away from the tests that it held."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher

from reviewer.domain.change import split_lines

_SWITCHED_OFF = re.compile(
    r"\b(?:pytest|mark|unittest|self|test|it|describe|suite|context|this|t|ctx)\.(?:skip|Skip|xfail|only\b|todo\b|fail[si])"
    r"|@(?:skip|Disabled|Ignore)|\bexpectedFailure\b|\bimportorskip\b|\b(?:skip|only|todo): *true|#\[ignore"
    r"|\b(?:xit|xtest|xdescribe|fit|fdescribe)\(['\"`]|\bcollect_ignore|\b__test__\b"
    r"|\bdef pytest_(?!generate_tests)|\b(?:process\.exit|os\._exit)\("
)
_IMPORT = re.compile(r"\s*(?:import|from|use|using)\b|.{0,200}\brequire\(")
_OPENS_A_TEST = re.compile(
    r"\b(?:test|it|describe|suite)\b[.(]|@\w*Test\b|\b(?:function|func|fun|fn|def|void|class)\b|=>"
)
_ESCAPE = re.compile(r"^\s*(?:return\b|if\b.{0,200}\breturn\b|if\s*\(\s*false|try\b)")
# With its dots and slashes, so that an import cannot be pointed at a stand-in.
_WORD = re.compile(r"[\w./]+")
_AUTOUSE = re.compile(r"\bautouse *= *True")


def weakening(path: str, before: str, after: str) -> str:
    """Empty if the change only adds. `before` is empty for a new file."""
    old, new = split_lines(before), split_lines(after)
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind == "equal":
            continue
        added = new[new_start:new_end]
        words = set(_WORD.findall("\n".join(added)))
        for line in old[start:end]:
            if line.strip() and not (_IMPORT.match(line) and words.issuperset(_WORD.findall(line))):
                return f"changes or removes the existing line `{line.strip()[:80]}`"
        if off := next(filter(_SWITCHED_OFF.search, added), None):
            return f"switches tests off with `{off.strip()[:80]}`"
        if end < len(old) and not path.endswith(".py") and _bypasses(added):
            return "adds a way around the rest of an existing test"
    if (before or path.endswith("conftest.py")) and len(_AUTOUSE.findall(after)) > len(_AUTOUSE.findall(before)):
        return "adds an autouse fixture, which the existing tests would get too"
    return _python_weakening(before, after) if path.endswith(".py") else ""


def _bypasses(added: list[str]) -> bool:
    text = "\n".join(added)
    unclosed_comment = sum(line.lstrip().startswith("/*") for line in added) > text.count("*/")
    return unclosed_comment or (any(map(_ESCAPE.match, added)) and not _OPENS_A_TEST.search(text))


def _python_weakening(before: str, after: str) -> str:
    try:
        old, new = list(_bindings(ast.parse(before))), list(_bindings(ast.parse(after)))
    except (SyntaxError, ValueError, RecursionError):
        # The run will show that it does not compile.
        return ""
    had, has = Counter(old), Counter(new)
    names = {name for name, _ in old}
    # The same import once more changes nothing.
    added = [name for name, meaning in has - had if not (meaning.startswith("import ") and (name, meaning) in had)]
    if old and "*" in added:
        return "adds an `import *`, which may redefine anything"
    changed = [*(name for name, _ in had - has), *(name for name in added if name in names)]
    return f"changes or redefines the existing `{changed[0]}`" if changed else ""


def _bindings(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each name that a module or its classes define, with what it stands for. A list of cases may grow."""
    for child in ast.iter_child_nodes(node):
        match child:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                yield prefix + child.name, ast.dump(child)
            case ast.ClassDef():
                yield prefix + child.name, "class"
                yield from _bindings(child, f"{prefix}{child.name}.")
            case ast.alias(name=name, asname=alias):
                origin = getattr(node, "module", None) or ""
                yield prefix + (alias or name), f"import {origin} {name}"
            case ast.Name() | ast.Attribute() | ast.Subscript() if not isinstance(child.ctx, ast.Load):
                yield prefix + re.split(r"[.\[]", ast.unparse(child))[0], "value"
            case ast.comprehension():
                continue
            case _:
                yield from _bindings(child, prefix)
