"""Why Python code that ruff says will raise may be sound after all. Such a hit is still reported, below `high`."""

import re
from collections.abc import Container
from functools import cached_property
from typing import TYPE_CHECKING

from reviewer.analyzers.linters import AnalyzedFile
from reviewer.domain.paths import is_example

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_GUARD = re.compile(r"version_info|\bPY_?[23]|\bPYTHON_?[23]|TYPE_CHECKING|^False$|^0$")
_TEMPLATE_TAG = re.compile(r"\{%-? |\{\{ [\w.]{1,80} \}\}")
_EXPECTS_ERROR = re.compile(r"\braises\(|assertRaises|\bsuppress\(")
_MAKES_NAMES = re.compile(
    r"globals\(\)(?:\[|\.update)|\bexec(?:file)?\(|builtins_{0,2}\.\w{1,80} ?=[^=]|setattr\(_{0,2}builtins"
)
# Put in scope by gettext, IPython and Databricks.
_INJECTED = ("_", "get_ipython", "display", "spark", "dbutils")
# Run by a host that defines names first: Sphinx and Jupyter.
_HOSTED = ("/conf.py", "_notebook_config.py", "_server_config.py", "/jupyterhub_config.py")


class Excuses:
    def __init__(self, source: AnalyzedFile, undefined_before: Container[str]) -> None:
        self._source = source
        self._undefined_before = undefined_before

    def for_syntax(self, row: int) -> str:
        if "python2" in self._source.quote(1, 1) or _TEMPLATE_TAG.search(self._source.quote(row, row)):
            return "The file looks like Python 2 or a template."
        return self.for_error(row)

    def for_error(self, row: int) -> str:
        if is_example(self._source.file.path):
            return "It is in an example, which may not be meant to run as it stands."
        if self.is_guarded(row):
            return "It stands where it is expected to fail, or is not reached by this version of Python."
        return ""

    def is_guarded(self, row: int) -> bool:
        return any(_holds(node, row) for node in self._conditional)

    def for_name(self, name: str, row: int) -> str:
        path = f"/{self._source.file.path}"
        # In a package, `from .child import x` binds `child` too.
        child = path.endswith("/__init__.py") and f"from .{name} import" in self._source.text
        if name in self._undefined_before:
            return "The file used it undefined before this change, so whatever runs the file may define it."
        if name in _INJECTED or path.endswith(_HOSTED) or child or self._makes_names:
            return "Whatever runs this file may define it."
        if any(_holds(node, row) and name in node.text() for node in self._lazy_annotations):
            return "It is in an annotation, which fails only if something evaluates it."
        return self.for_error(row)

    @cached_property
    def _root(self) -> "SgNode":
        from ast_grep_py import SgRoot

        return SgRoot(self._source.text, "python").root()

    @cached_property
    def _makes_names(self) -> bool:
        return _MAKES_NAMES.search(self._source.text) is not None

    @cached_property
    def _conditional(self) -> list["SgNode"]:
        guards = (("if_statement", _GUARD), ("conditional_expression", _GUARD), ("with_statement", _EXPECTS_ERROR))
        return [
            node
            for kind, pattern in guards
            for node in self._root.find_all(kind=kind)
            if pattern.search((node.field("condition") or node).text().partition("\n")[0])
        ]

    @cached_property
    def _lazy_annotations(self) -> list["SgNode"]:
        postponed = "from __future__ import annotations" in self._source.text
        return [node for node in self._root.find_all(kind="type") if postponed or node.find(kind="string")]


def _holds(node: "SgNode", row: int) -> bool:
    return node.range().start.line < row <= node.range().end.line + 1
