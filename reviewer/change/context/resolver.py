"""Finds what a name refers to: by scope, imports and inheritance where they tell, and by likelihood where not."""

import builtins
import re
from functools import lru_cache
from posixpath import dirname

from reviewer.change.context.codebase import Codebase, closeness, module_of, nearest
from reviewer.change.context.grammars import family_of
from reviewer.change.context.outline import Definition, Import, Outline, Use, uses_in
from reviewer.planning.paths import is_test

_SELF = ("self", "this", "cls", "static", "Self")
_SUPER = ("super", "parent", "base")
_EXPLICIT = ("python", "javascript")
"""Families in which an import names a file, and a member is never reached without its receiver."""
_MAX_HOPS = 6
_MAX_FILES_READ = 60
_MAX_DEFINING_FILES = 12
_NOT_A_TYPE = re.compile(r"(?:return|await|new|throw|else|yield|in|not|and|or|if|assert|raise)$")


class Resolver:
    def __init__(self, code: Codebase) -> None:
        self._code = code
        self._may_define = lru_cache(100_000)(self._looks_defined)
        self._bases: dict[Definition, list[Definition]] = {}

    def resolve(self, file: Outline, use: Use, hops: int = _MAX_HOPS) -> list[Definition] | None:
        """The definitions that a use certainly means: none if it comes from outside, None if that cannot be told."""
        first, *rest = (*use.qualifier, use.name)
        if not first or not hops:
            return None
        if rest and first in (*_SELF, *_SUPER) and (owner := self._type_around(file, use.line)):
            types = self.bases(owner) if first in _SUPER else [owner]
            return self._members(types, rest, hops)
        if found := self._in_scope(file, first, use.line):
            return self._members(found, rest, hops)
        if family_of(file.path) not in _EXPLICIT:
            return None
        if target := file.imports.get(first):
            return self._imported(file.path, target, rest, hops)
        if starred := self._from_wildcards(file, [first, *rest], hops):
            return starred
        return [] if family_of(file.path) == "python" and not rest and hasattr(builtins, first) else None

    def _in_scope(self, file: Outline, name: str, line: int) -> list[Definition]:
        explicit = family_of(file.path) in _EXPLICIT
        found = [found for found in file.named.get(name, ()) if not (explicit and found.owner)]
        if any(definition.local for definition in found):
            return [min(found, key=lambda definition: (definition.line > line, abs(definition.line - line)))]
        return found

    def _type_around(self, file: Outline, line: int) -> Definition | None:
        types = (found for found in reversed(file.definitions) if found.kind == "type")
        return next((found for found in types if found.start <= line <= found.end), None)

    def _imported(self, importer: str, target: Import, rest: list[str], hops: int) -> list[Definition] | None:
        names = [target.name, *rest] if target.name else rest
        module, python = target.module, family_of(importer) == "python"
        path = self._code.module_file(module, importer)
        # In `a.b.f()`, `b` may be a module of the package `a`.
        while python and len(names) > 1 and (inner := self._code.module_file(f"{module}/{names[0]}", importer)):
            module, path, names = f"{module}/{names[0]}", inner, names[1:]
        if not path:
            # A JavaScript package name may be an alias for a part of this repository.
            return [] if python and not module.startswith(".") else None
        file = self._code.outline(path)
        if not names or names[0] == "default":
            return self._members(self._default_export(file), names[1:], hops)
        return self._exported(file, names, hops - 1)

    def _exported(self, file: Outline, names: list[str], hops: int) -> list[Definition] | None:
        if found := [found for found in file.named.get(names[0], ()) if not found.local and not found.owner]:
            return self._members(found, names[1:], hops)
        if hops <= 0:
            return None
        if target := file.imports.get(names[0]):
            return self._imported(file.path, target, names[1:], hops)
        return self._from_wildcards(file, names, hops)

    def _from_wildcards(self, file: Outline, names: list[str], hops: int) -> list[Definition] | None:
        seen, pending = {file.path}, [file]
        while pending and len(seen) < _MAX_FILES_READ:
            importer = pending.pop()
            for module in importer.wildcards:
                if (path := self._code.module_file(module, importer.path)) and path not in seen:
                    seen.add(path)
                    source = self._code.outline(path)
                    if names[0] in source.named or names[0] in source.imports:
                        return self._exported(source, names, hops - 1)
                    pending.append(source)
        return None

    def _default_export(self, file: Outline) -> list[Definition]:
        for number in (*file.lines_with.get("default", ()), *file.lines_with.get("exports", ())):
            if re.match(r"export default|module\.exports =", file.code[number - 1]):
                words = re.findall(r"\w+", file.code[number - 1])[2:]
                return next((file.named[word] for word in words if word in file.named), [])
        return []

    def _members(self, owners: list[Definition], names: list[str], hops: int) -> list[Definition] | None:
        for name in names:
            owners = next(filter(None, (self.member(owner, name, hops) for owner in owners)), [])
        return owners or None

    def member(self, owner: Definition, name: str, hops: int = _MAX_HOPS) -> list[Definition]:
        """A type's member, its own or inherited."""
        generation = [owner]
        for _ in range(hops):
            for type_ in generation:
                named = self._code.outline(type_.path).named.get(name, ())
                if found := [member for member in named if member.owner == type_.name]:
                    return found
            generation = list(dict.fromkeys(base for type_ in generation for base in self.bases(type_)))
        return []

    def bases(self, type_: Definition) -> list[Definition]:
        if type_.kind == "type" and type_ not in self._bases:
            # Entered first, so that types which name each other as bases do not recurse for ever.
            self._bases[type_] = []
            self._bases[type_] = self._find_bases(type_)
        return self._bases.get(type_, [])

    def base_names(self, member: Definition) -> set[str]:
        owners = self._code.outline(member.path).named.get(member.owner, ())
        return {base.name for owner in owners for base in self.bases(owner)}

    def _find_bases(self, type_: Definition) -> list[Definition]:
        file = self._code.outline(type_.path)
        header = " ".join(file.code[type_.line - 1 : type_.header_end])
        uses = (
            use
            for use in uses_in(re.sub(r"\[[^][]*\]", "", header), type_.line)
            if use.name != type_.name or use.qualifier
        )
        found = (self._base(file, use) for use in uses)
        return [base for bases in found for base in bases if base.kind == "type" and base != type_]

    def _base(self, file: Outline, use: Use) -> list[Definition]:
        first, *rest = (*use.qualifier, use.name)
        if not rest and first in file.named:
            return file.named[first]
        target = file.imports.get(first)
        if not target or family_of(file.path) not in _EXPLICIT:
            return []
        return self._imported(file.path, target, rest, _MAX_HOPS) or []

    def guess(self, file: Outline, use: Use) -> list[Definition]:
        """Definitions of that name anywhere, the likeliest first."""
        name = real_name(file, use)
        imported = (self._code.module_file(target.module, file.path) for target in dict.fromkeys(file.imports.values()))
        candidates = [
            *(path for path in imported if path and self._code.mentions(path, name)),
            *self._code.homes(name, (name, *use.qualifier[-1:], *_modules_meant(file, use)), file.path),
            *nearest(self._code.mentioning(name), file.path, _MAX_FILES_READ),
        ]
        family = family_of(file.path)
        defining = (p for p in dict.fromkeys(candidates) if family_of(p) == family and self._may_define(p, name))
        found = [
            definition
            for path, _ in zip(defining, range(_MAX_DEFINING_FILES), strict=False)
            for definition in self._code.outline(path).named.get(name, ())
            if could_mean(file, use, definition)
        ]
        return sorted(found, key=lambda definition: -self.likelihood(file, use, definition))

    def _looks_defined(self, path: str, name: str) -> bool:
        """Spares parsing the many files that only call it."""
        text = self._code.text(path)
        for match in re.finditer(rf"{re.escape(name)}\b", text):
            before = text[max(0, match.start() - 80) : match.start()].rpartition("\n")[2]
            if family_of(path) == "python":
                if before.endswith(("def ", "class ")) or not before:
                    return True
            elif not before.strip() or (
                re.search(r"[\w>\])?][ *&]+$|(?:::|self\.|exports\.|prototype\.|fun \w+\.|function \w+[.:])$", before)
                and not _NOT_A_TYPE.search(before.rstrip())
            ):
                return True
        return False

    def likelihood(self, file: Outline, use: Use, definition: Definition) -> float:
        """Below 1 when nothing but the name speaks for it."""
        module = module_of(definition.path).lower()
        owner = _squashed(definition.owner or module.rpartition("/")[2])
        receiver = _squashed(use.qualifier[-1]) if use.qualifier else ""
        meant = max((_overlap(name, definition.path) for name in _modules_meant(file, use)), default=0)
        imported = (*(f"{target.module}/{target.name}" for target in file.imports.values()), *file.wildcards)
        return (
            4 * meant
            + 3 * (len(receiver) > 2 and bool(owner) and (receiver in owner or owner in receiver))
            + 3 * (definition.owner in file.lines_with)
            + 2 * any(_overlap(name, definition.path) or _overlap(dirname(name), definition.path) for name in imported)
            + (definition.path == file.path)
            + (not use.qualifier and dirname(definition.path) == dirname(file.path))
            + min(closeness(file.path, definition.path), 9) / 10
            - 2 * (definition.path != file.path and is_test(definition.path))
        )


def real_name(file: Outline, use: Use) -> str:
    """The name at its definition, where this file imports it under another."""
    target = None if use.qualifier else file.imports.get(use.name)
    return target.name if target and target.name not in ("", "default") else use.name


def could_mean(file: Outline, use: Use, definition: Definition) -> bool:
    if definition.local and definition.path != file.path:
        return False
    family = family_of(file.path)
    if family not in (*_EXPLICIT, "go", "rust"):
        return True
    if not use.qualifier:
        return not definition.owner
    return bool(definition.owner) or family in ("javascript", "rust") or use.qualifier[0] in file.imports


def _modules_meant(file: Outline, use: Use) -> tuple[str, ...]:
    target = file.imports.get((*use.qualifier, use.name)[0])
    written = ("/".join(use.qualifier),) if use.qualifier and family_of(file.path) == "rust" else ()
    return (target.module, f"{target.module}/{target.name}".rstrip("/")) if target else written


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
