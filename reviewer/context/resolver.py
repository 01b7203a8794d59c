"""Finds what a name refers to, as far as scope, imports and inheritance tell."""

import builtins
import re
from posixpath import basename

from reviewer.change.grammars import family_of
from reviewer.context.codebase import Codebase
from reviewer.context.outline import Definition, FileOutline, Import, Use, uses_in

SELF = ("self", "this", "cls", "static", "Self")
_SUPER = ("super", "parent", "base")
EXPLICIT_IMPORT_FAMILIES = ("python", "javascript")
"""Families in which an import names a file, and a member is never reached without its receiver."""
_MAX_HOPS = 6
_MAX_WILDCARD_FILES = 60


class Resolver:
    def __init__(self, code: Codebase) -> None:
        self._code = code
        self._bases: dict[Definition, list[Definition]] = {}

    def resolve(self, file: FileOutline, use: Use) -> list[Definition] | None:
        """The definitions that a use certainly means: none if it comes from outside, None if that cannot be told."""
        first, *rest = (*use.qualifier, use.name)
        if not first:
            return None
        if rest and first in (*SELF, *_SUPER) and (owner := file.type_around(use.line)):
            types = self.bases(owner) if first in _SUPER else [owner]
            return self._members(types, rest, _MAX_HOPS)
        if found := self._in_scope(file, first, use.line):
            return self._members(found, rest, _MAX_HOPS)
        if family_of(file.path) not in EXPLICIT_IMPORT_FAMILIES:
            return [] if self._is_foreign_package(file, first) else None
        if target := file.imports.get(first):
            return self._imported(file.path, target, rest, _MAX_HOPS)
        if starred := self._from_wildcards(file, [first, *rest], _MAX_HOPS):
            return starred
        return [] if family_of(file.path) == "python" and not rest and hasattr(builtins, first) else None

    def _is_foreign_package(self, file: FileOutline, name: str) -> bool:
        target = file.imports.get(name) if family_of(file.path) == "go" else None
        # An import path with no host is the standard library's, unless it names a directory here.
        return bool(target and "." not in target.module and not self._code.has_directory(basename(target.module)))

    def _in_scope(self, file: FileOutline, name: str, line: int) -> list[Definition]:
        explicit = family_of(file.path) in EXPLICIT_IMPORT_FAMILIES
        found = [found for found in file.named.get(name, ()) if not (explicit and found.owner)]
        if any(definition.local for definition in found):
            return [min(found, key=lambda definition: (definition.line > line, abs(definition.line - line)))]
        return found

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
            found = self._members(self._default_export(file), names[1:], hops)
            # `export default { merge }` gathers the file's own definitions.
            return found or (self._exported(file, names[1:], hops - 1) if names[1:] else None)
        return self._exported(file, names, hops - 1)

    def _exported(self, file: FileOutline, names: list[str], hops: int) -> list[Definition] | None:
        if found := [found for found in file.named.get(names[0], ()) if not found.local and not found.owner]:
            return self._members(found, names[1:], hops)
        if hops <= 0:
            return None
        if target := file.imports.get(names[0]):
            return self._imported(file.path, target, names[1:], hops)
        return self._from_wildcards(file, names, hops)

    def _from_wildcards(self, file: FileOutline, names: list[str], hops: int) -> list[Definition] | None:
        seen, pending = {file.path}, [file]
        while pending and len(seen) < _MAX_WILDCARD_FILES:
            importer = pending.pop()
            for module in importer.wildcards:
                if (path := self._code.module_file(module, importer.path)) and path not in seen:
                    seen.add(path)
                    source = self._code.outline(path)
                    if names[0] in source.named or names[0] in source.imports:
                        return self._exported(source, names, hops - 1)
                    pending.append(source)
        return None

    def _default_export(self, file: FileOutline) -> list[Definition]:
        for number in (*file.lines_with("default"), *file.lines_with("exports")):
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
        # What stands in `Base[Item]` is no base.
        uses = uses_in(re.sub(r"\[[^][]*\]", "", header), type_.line)
        found = (self.resolve(file, use) or [] for use in uses if use.name != type_.name or use.qualifier)
        return [base for bases in found for base in bases if base.kind == "type" and base != type_]
