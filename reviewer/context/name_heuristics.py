"""Judges what a name most likely refers to, where the resolver cannot tell."""

import re
from functools import lru_cache
from itertools import islice
from posixpath import basename, dirname

from reviewer.change.grammars import family_of
from reviewer.context.codebase import Codebase, closeness, module_of, nearest
from reviewer.context.outline import Definition, FileOutline, Use
from reviewer.context.resolver import EXPLICIT_IMPORT_FAMILIES, Resolver
from reviewer.domain.paths import is_test, vocabulary

PLAUSIBLE = 1.0
"""The least likelihood that rests on more than the name."""

_CLEAR_LEAD = 1.5
_MAX_FILES_PARSED = 8
_COMMON_FILES = 40
_NEARBY = 100
_MAX_DECLARATIONS = 8
_KEYWORD = re.compile(
    r"\b(?:def|defp|defn|fn|fun|func|function|sub|proc|procedure|class|struct|enum|interface|trait|type|record|object"
    r"|module|const|let|var|val|define|macro_rules!)\*? (?:\([^()]*\) |<[^()]*> )?(?:\w+[.:])?$",
    re.IGNORECASE,
)
_RETURN_TYPE = re.compile(r"(?:[\w>\]?][ *&]+|::)$")
_NO_RETURN_TYPE = re.compile(r"^\s*(?://|/?\*|#)|[=(]|\b(?:return|await|new|throw|else|yield|if)\b")
_ASSIGNED_FUNCTION = re.compile(r" ?(?:[=:]|<-) ?(?:async )?(?:function\b|\([^()]*(?:$|\)[^=]*=>)|\w+ ?=>)")
_PARAMETERS = re.compile(r"""(?:<[^()]*>)? ?\((?:[^'"()]*\)[^;()]*\{.*|[^'"()]*\)?)\r?$""")
_STANDARD_METHODS = vocabulary(
    "get set add put pop push append insert remove delete clear update copy clone keys values items contains has len"
    " size length map filter find join split replace format match test sort next read write open close run start stop"
    " wait lock unlock call apply then error log debug info string tostring equals parse encode decode new from into"
    " save create destroy exists count first last all send emit on each foreach reduce includes has_key reset flush"
)
"""Every standard library has these, so a namesake in the repository says nothing by itself."""
_KEYWORD_ONLY = ("python", "ruby", "rust", "go")


class NameHeuristics:
    def __init__(self, code: Codebase, resolver: Resolver) -> None:
        self._code = code
        self._resolver = resolver
        self._may_define = lru_cache(100_000)(self._looks_defined)
        self._imported = lru_cache(2_000)(self._imported_places)
        self._declared = lru_cache(10_000)(self._declared_members)
        self._common = lru_cache(10_000)(self._is_common)

    def guess(self, file: FileOutline, use: Use, reach: int) -> list[tuple[float, Definition]]:
        """Definitions of that name with their likelihood, the likeliest first, without those clearly behind it."""
        name = real_name(file, use)
        found = dict.fromkeys(self._by_declared_type(file, use) or self._by_name(file, use, name, reach))
        rated = sorted(((self.likelihood(file, use, one), one) for one in found), key=lambda pair: -pair[0])
        least = PLAUSIBLE if use.qualifier and is_standard_name(use.name) else 0
        return [pair for pair in rated if pair[0] >= max(least, rated[0][0] - _CLEAR_LEAD)]

    def likelihood(self, file: FileOutline, use: Use, definition: Definition) -> float:
        module = module_of(definition.path)
        by_receiver = self._receiver_score(file, use, definition)
        names_owner = bool(file.lines_with(definition.owner))
        if use.qualifier and is_standard_name(use.name) and not by_receiver:
            return PLAUSIBLE / 2 if names_owner else -PLAUSIBLE
        imported = self._imported(file.path)
        return (
            by_receiver
            + 2 * names_owner
            + 2 * (definition.path in imported or basename(module) in imported)
            + (basename(dirname(definition.path)) in imported)
            + (definition.path == file.path)
            + (not use.qualifier and dirname(definition.path) == dirname(file.path))
            + min(closeness(file.path, definition.path), 9) / 10
            - 2 * (definition.path != file.path and is_test(definition.path))
        )

    def may_be_namesake(self, file: FileOutline, use: Use, definition: Definition) -> bool:
        """Whether the name is a common one, and nothing at the call ties it to this definition."""
        if use.qualifier:
            return not self._receiver_score(file, use, definition) and self._common(definition)
        return self.likelihood(file, use, definition) < PLAUSIBLE and self._common(definition)

    def _is_common(self, definition: Definition) -> bool:
        """Whether a standard library or another file has that name too, or so many files use it that one must."""
        name, family = definition.name, family_of(definition.path)
        others = [path for path in self._code.mentioning(name) if path != definition.path and family_of(path) == family]
        if is_standard_name(name) or len(others) > _COMMON_FILES:
            return True
        defining = (path for path in others if not is_test(path) and self._may_define(path, name))
        return any(name in self._code.outline(path).named for path in defining)

    def _receiver_score(self, file: FileOutline, use: Use, definition: Definition) -> int:
        """How well the receiver's declared type, its import and its name fit the definition's owner."""
        declared = self._by_declared_type(file, use)
        owner = _squashed(definition.owner or basename(module_of(definition.path)))
        receiver = _squashed(use.qualifier[-1]) if use.qualifier else ""
        alike = receiver in owner or owner in receiver if len(receiver) > 2 else receiver == owner[:1]
        return (
            5 * any((one.path, one.owner) == (definition.path, definition.owner) for one in declared)
            + 4 * max((_overlap(name, definition.path) for name in _modules_meant(file, use)), default=0)
            + 2 * bool(receiver and owner and alike)
        )

    def _imported_places(self, path: str) -> frozenset[str]:
        """The files that a file imports; where an import names no file, the last parts of its name."""
        file = self._code.outline(path)
        modules = {*file.wildcards, *(target.module for target in file.imports.values())}
        modules |= {f"{target.module}/{target.name}" for target in file.imports.values() if target.name}
        if family_of(path) in EXPLICIT_IMPORT_FAMILIES:
            return frozenset(filter(None, (self._code.module_file(module, path) for module in modules)))
        return frozenset(filter(None, map(basename, modules)))

    def _by_declared_type(self, file: FileOutline, use: Use) -> list[Definition]:
        return self._declared(file.path, use.qualifier[-1], use.name) if use.qualifier else []

    def _declared_members(self, path: str, receiver: str, name: str) -> list[Definition]:
        """Where the file says `receiver: Type` or `receiver = Type(...)`, that type's member."""
        file = self._code.outline(path)
        declares = re.compile(rf"\b{re.escape(receiver)}\??(?::| =) |\bas {re.escape(receiver)}:")
        lines = (line for line in file.lines_with(receiver) if declares.search(file.code[line - 1]))
        return [
            member
            for line in islice(lines, _MAX_DECLARATIONS)
            for use in file.uses(line)
            for type_ in (use.name[0].isupper() and self._resolver.resolve(file, use)) or ()
            for member in self._resolver.member(type_, name)
        ]

    def _by_name(self, file: FileOutline, use: Use, name: str, reach: int) -> list[Definition]:
        candidates = (
            *(path for path in sorted(self._imported(file.path)) if self._code.mentions(path, name)),
            *self._code.homes(name, (name, *use.qualifier[-1:], *_modules_meant(file, use)), file.path),
            *nearest(self._code.mentioning(name), file.path, reach),
        )
        family = family_of(file.path)
        defining = (p for p in dict.fromkeys(candidates) if family_of(p) == family and self._may_define(p, name))
        return [
            definition
            for path in islice(defining, _MAX_FILES_PARSED)
            for definition in self._code.outline(path).named.get(name, ())
            if could_mean(file, use, definition)
        ]

    def _looks_defined(self, path: str, name: str) -> bool:
        """Whether the file seems to define the name.

        It is a text search, so that files that only call it are not parsed.
        """
        text, keyword_only = self._code.text(path), family_of(path) in _KEYWORD_ONLY
        for match in re.finditer(rf"{re.escape(name)}\b", text):
            before = text[max(0, match.start() - _NEARBY) : match.start()].rpartition("\n")[2]
            after = text[match.end() : match.end() + _NEARBY].partition("\n")[0]
            if not before or _KEYWORD.search(before):
                return True
            if not keyword_only and _is_header(before, after):
                return True
        return False


def is_standard_name(name: str) -> bool:
    return name.lower() in _STANDARD_METHODS


def _is_header(before: str, after: str) -> bool:
    """Whether the text on each side of a name makes it a function's definition that has no keyword."""
    if _ASSIGNED_FUNCTION.match(after):
        return True
    if not before.strip():
        return bool(_PARAMETERS.match(after))
    return (
        after.startswith(("(", " (", "<")) and bool(_RETURN_TYPE.search(before)) and not _NO_RETURN_TYPE.search(before)
    )


def real_name(file: FileOutline, use: Use) -> str:
    """The name at its definition, where this file imports it under another."""
    target = None if use.qualifier else file.imports.get(use.name)
    return target.name if target and target.name not in ("", "default") else use.name


def could_mean(file: FileOutline, use: Use, definition: Definition) -> bool:
    if definition.local and definition.path != file.path:
        return False
    family = family_of(file.path)
    if family not in (*EXPLICIT_IMPORT_FAMILIES, "go", "rust"):
        return True
    if not use.qualifier:
        return not definition.owner
    return bool(definition.owner) or family in ("javascript", "rust") or use.qualifier[0] in file.imports


def _modules_meant(file: FileOutline, use: Use) -> tuple[str, ...]:
    if target := file.imports.get(use.root):
        return target.module, f"{target.module}/{target.name}".rstrip("/")
    return ("/".join(use.qualifier),) if use.qualifier and family_of(file.path) == "rust" else ()


def _overlap(module: str, path: str) -> int:
    """How many trailing parts of a module's name are also the end of a file's name, or of its directory's."""
    wanted = re.split(r"[/.]+", module.lower())[::-1]
    counts = []
    for place in (module_of(path), dirname(path)):
        pairs = list(zip(wanted, re.split(r"[/.]+", place.lower())[::-1], strict=False))
        counts.append(next((count for count, (a, b) in enumerate(pairs) if a != b or not a), len(pairs)))
    return max(counts)


def _squashed(name: str) -> str:
    return name.replace("_", "").lower()
