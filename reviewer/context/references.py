"""Connects uses with definitions. Without a type checker, it asks for evidence beyond an equal name."""

import re
from enum import IntEnum, auto
from functools import lru_cache
from itertools import islice, takewhile
from posixpath import basename, commonprefix, dirname

from reviewer.change.grammars import family_of, grammar_of
from reviewer.context.codebase import Codebase, module_of, nearest
from reviewer.context.outline import CONSTRUCTORS, Definition, FileOutline, Use
from reviewer.context.resolver import EXPLICIT_IMPORT_FAMILIES, SELF, Resolver
from reviewer.domain.paths import is_test

_FILES_READ = 40
_FILES_PARSED = 8
_MAX_DECLARATIONS = 8
_SEVERAL_WORDS = re.compile(r"[a-z]_?[A-Z]|[a-z]_[a-z]")


class Evidence(IntEnum):
    """What ties a use to a definition of the same name, from the weakest up."""

    NONE = 0
    VISIBLE = auto()
    """The language has one global namespace, or the file names the method's type somewhere."""
    NEARBY = auto()
    """It is in the same package, or the receiver is named after its type, as `cart` is after `Cart`."""
    WRITTEN = auto()
    """An import, a declaration or the call itself names its module or its type."""


class References:
    def __init__(self, code: Codebase) -> None:
        self.code = code
        self.resolver = Resolver(code)
        self._may_define = lru_cache(100_000)(self._has_bare_name)

    def definitions(self, file: FileOutline, use: Use) -> list[Definition]:
        """What a use means, if that can be told."""
        resolved = self._resolved(file, use)
        return self._best(file, use, self._namesakes(file, use)) if resolved is None else resolved

    def refers_to(self, file: FileOutline, use: Use, target: Definition) -> bool:
        """Whether a use can reach this definition."""
        if target.name in CONSTRUCTORS and use.name != target.name:
            target = target._replace(name=target.owner, owner="")
        if (meant := self._resolved(file, use)) is None:
            meant = self._best(file, use, [*self._namesakes(file, use), target])
        if any(_is_version_of(target, one) for one in meant):
            return True
        # A call through a base class reaches the overriding method too.
        return target.name not in CONSTRUCTORS and any(one.owner in self.resolver.base_names(target) for one in meant)

    def is_broken_by(self, file: FileOutline, use: Use, gone: Definition) -> bool:
        """Whether a use meant this removed definition, and nothing has taken its place."""
        if (meant := self._resolved(file, use)) is None:
            return self._best(file, use, [*self._namesakes(file, use), gone]) == [gone]
        # An import of a module that is gone resolves to nothing, like one from outside the repository.
        return not meant and _import_overlap(file, use.root, gone.path, use.qualifier[1:]) > 0

    def _resolved(self, file: FileOutline, use: Use) -> list[Definition] | None:
        """As `Resolver.resolve`, and also by the receiver's declared type."""
        if (found := self.resolver.resolve(file, use)) is not None or not use.qualifier:
            return found
        # Where the file says `receiver: Type` or `receiver = Type(...)`, it is that type's member.
        declares = re.compile(rf"\b{re.escape(use.qualifier[-1])}\??(?::| =) ")
        lines = (line for line in file.lines_with(use.qualifier[-1]) if declares.search(file.code[line - 1]))
        for line in islice(lines, _MAX_DECLARATIONS):
            for name in (name for name in file.uses(line) if name.name[0].isupper()):
                for type_ in self.resolver.resolve(file, name) or ():
                    if members := self.resolver.member(type_, use.name):
                        return members
        return None

    def _namesakes(self, file: FileOutline, use: Use) -> list[Definition]:
        """The definitions of that name in the likeliest files."""
        if not (name := sought_name(file, use)):
            return []
        receivers = [spelling for part in use.qualifier[-1:] for spelling in (part, part.lower())]
        modules = [name, *receivers, *_modules(file, use.root), *file.wildcards]
        holding = self.code.files_with(name, family_of(file.path))
        paths = dict.fromkeys(
            [*self.code.likely_files(name, modules, file.path), *nearest(holding, file.path, _FILES_READ)]
        )
        likely = (path for path in paths if is_test(file.path) or not is_test(path))
        likely = (path for path in likely if not use.qualifier or self._may_define(path, name))
        files = map(self.code.outline, islice(likely, _FILES_PARSED))
        return [found for each in files for found in each.named.get(name, ())]

    def _has_bare_name(self, path: str, name: str) -> bool:
        """A text search that spares parsing the files that only call `something.name`."""
        text = self.code.text(path)
        leads = (text[max(0, at.start() - 8) : at.start()] for at in re.finditer(rf"{re.escape(name)}\b", text))
        return any(not lead.endswith((".", "->")) or lead.endswith(("self.", "exports.")) for lead in leads)

    def _best(self, file: FileOutline, use: Use, candidates: list[Definition]) -> list[Definition]:
        """Those with the most evidence, or none if weak evidence points to several places."""
        rated = {one: _rating(file, use, one) for one in candidates}
        most = max(rated.values(), default=(Evidence.NONE,))
        best = [one for one, rating in rated.items() if rating == most and most[0] != Evidence.NONE]
        # In one package, namesakes are twins for different platforms.
        places = {dirname(one.path) if most[0] == Evidence.NEARBY else one.path for one in best}
        return best if most[0] == Evidence.WRITTEN or len(places) == 1 else []


def sought_name(file: FileOutline, use: Use) -> str:
    """The name to look for in other files, without any alias. Empty for what is most likely a local variable."""
    imported = None if use.qualifier else file.imports.get(use.name)
    if imported and imported.name not in ("", "default"):
        return imported.name
    return use.name if use.called or use.name[0].isupper() else ""


def _rating(file: FileOutline, use: Use, definition: Definition) -> tuple[int, ...]:
    """The evidence, then how well an import fits, then whether both files end alike, as in `_windows.go`."""
    same_ending = file.path.rpartition("_")[2] == definition.path.rpartition("_")[2]
    return _evidence(file, use, definition), _import_overlap(file, use.root, definition.path), same_ending


def _evidence(file: FileOutline, use: Use, definition: Definition) -> Evidence:
    if definition.local:
        return Evidence.NONE
    if definition.owner:
        return _evidence_for_member(file, use, definition.owner, definition.path)
    if use.root in file.imports:
        return Evidence.WRITTEN if _import_overlap(file, use.root, definition.path) else Evidence.NONE
    family = family_of(file.path)
    if use.qualifier:
        # As in Rust's `rates::tax`, which needs no import.
        names_module = _spelling(use.qualifier[-1]) == _spelling(basename(module_of(definition.path)))
        return Evidence.NEARBY if names_module and family != "go" else Evidence.NONE
    if family in EXPLICIT_IMPORT_FAMILIES and grammar_of(file.path):
        return Evidence.WRITTEN if definition.path == file.path else Evidence.NONE
    if any(_overlap(module, definition.path) for module in file.wildcards):
        return Evidence.WRITTEN
    if dirname(definition.path) == dirname(file.path):
        return Evidence.NEARBY
    return Evidence.NONE if family in ("go", "rust", "jvm") else Evidence.VISIBLE


def _evidence_for_member(file: FileOutline, use: Use, owner: str, path: str) -> Evidence:
    """What ties a use to a member of the type `owner`, which the file at `path` defines."""
    # A type of the same name that comes from elsewhere, such as `http.Client`, is another type.
    if owner in file.imports and not _import_overlap(file, owner, path):
        return Evidence.NONE
    lines_with_owner = [file.code[line - 1] for line in file.lines_with(owner) + file.lines_with(f"New{owner}")]
    receiver = use.qualifier[-1] if use.qualifier else "self"
    if receiver in SELF:
        # In these languages a bare name is never a member.
        needs_receiver = family_of(file.path) in (*EXPLICIT_IMPORT_FAMILIES, "go", "rust")
        return Evidence.VISIBLE if lines_with_owner and (use.qualifier or not needs_receiver) else Evidence.NONE
    # `cart *Cart`, `cart := NewCart(`, `cart: Cart`, `Cart<T> cart`, or `Cart(a).total()`.
    name, type_ = re.escape(receiver), re.escape(owner)
    name_first = rf"\b{name}\b[ :=*&?]+(?:new |mut )?(?:(\w+)\.)?(?:New)?{type_}\b"
    declared = rf"{name_first}|\b{type_}(?:<.*>)?[*&?]* [*&$]?{name}\b"
    written = declared if receiver else rf"(?:(\w+)\.)?\b{type_}\(.*\)\W+{re.escape(use.name)}\b"
    packages = [found[1] for line in lines_with_owner if (found := re.search(written, line))]
    if packages and all(package in file.imports and not _import_overlap(file, package, path) for package in packages):
        return Evidence.NONE
    if packages or owner in use.qualifier[-2:]:
        return Evidence.WRITTEN
    if len(receiver) > 2 and _spelling(receiver) == _spelling(owner):
        return Evidence.NEARBY
    # A method such as `get` or `save` is on too many types for the rest to count.
    alike = len(receiver) > 2 and _spelling(owner).endswith(_spelling(receiver))
    return Evidence.VISIBLE if (alike or lines_with_owner) and _SEVERAL_WORDS.search(use.name) else Evidence.NONE


def _modules(file: FileOutline, name: str) -> list[str]:
    """The modules that an imported name may be, or be in."""
    imported = file.imports.get(name)
    return [imported.module, f"{imported.module}/{imported.name}".rstrip("/")] if imported else []


def _import_overlap(file: FileOutline, name: str, path: str, inner: tuple[str, ...] = ()) -> int:
    """How well the import of `name` fits a file, by `_overlap`. `inner` are the modules that a use names below it."""
    modules = (each for module in _modules(file, name) for each in (module, "/".join([module, *inner])))
    return max((_overlap(module, path) for module in modules), default=0)


def _overlap(module: str, path: str) -> int:
    """How many trailing parts of a module's name are also the end of a file's name, or of its directory's."""
    wanted = re.split(r"[/.]+", re.sub(r"\.[cm]?[jt]sx?$", "", module.lower()))[::-1]
    places = (module_of(path), dirname(path), path.partition("/src/")[0])
    shared = (commonprefix([wanted, re.split(r"[/.]+", place.lower())[::-1]]) for place in places)
    return max(len(list(takewhile(bool, parts))) for parts in shared)


def _is_version_of(target: Definition, other: Definition) -> bool:
    """Whether the two are one definition. Overloads are; inner functions that share a name are not."""
    if target.local and not target.owner and target.kind == "function":
        return other == target
    return (other.path, other.name) == (target.path, target.name) and target.owner in ("", other.owner)


def _spelling(name: str) -> str:
    """The same for `line_item` and `LineItem`."""
    return name.replace("_", "").lower()
