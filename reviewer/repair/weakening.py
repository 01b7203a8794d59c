"""Whether a change to a test file takes anything away from the tests that it held."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher

from reviewer.change.model import split_lines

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
_WORD = re.compile(r"\w+")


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
    return _python_weakening(before, after) if path.endswith(".py") else ""


def _bypasses(added: list[str]) -> bool:
    text = "\n".join(added)
    unclosed_comment = sum(line.lstrip().startswith("/*") for line in added) > text.count("*/")
    return unclosed_comment or (any(map(_ESCAPE.match, added)) and not _OPENS_A_TEST.search(text))


def _python_weakening(before: str, after: str) -> str:
    try:
        old, new = list(_functions(ast.parse(before))), list(_functions(ast.parse(after)))
    except (SyntaxError, ValueError, RecursionError):
        # The run will show that it does not compile.
        return ""
    had, has = Counter(name for name, _ in old), Counter(name for name, _ in new)
    changed = (name for name, code in old if (name, code) not in new or has[name] > had[name])
    return next((f"changes or redefines the existing `{name}`" for name in changed), "")


def _functions(scope: ast.Module | ast.ClassDef, prefix: str = "") -> Iterator[tuple[str, str]]:
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield prefix + node.name, ""
            yield from _functions(node, f"{prefix}{node.name}.")
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield prefix + node.name, ast.dump(node)
