"""One commit's code, read and parsed on demand and kept for the whole review."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from functools import cache, cached_property, lru_cache
from posixpath import commonprefix, dirname, join, normpath

from reviewer.change.grammars import family_of
from reviewer.context.outline import FileOutline
from reviewer.context.syntax import MAX_PARSED_CHARACTERS, outline_of
from reviewer.domain.change import Tree, read_if_here

_KEPT_FILES = 4_000
_VENDORED = re.compile(r"/(?:dist|node_modules|vendor|third_party)/|\.(?:min|bundle)\.\w+$|\.(?:[cm]?js|css)\.map$")
_PACKAGE_FILES = ("__init__", "index", "mod")


def module_of(path: str) -> str:
    """A path as an import names it: without its suffix, and a package's own file as its directory."""
    directory, _, name = path.rpartition("/")
    name = name.removesuffix(".d.ts").rpartition(".")[0] or name.removesuffix(".d.ts")
    return directory if name in _PACKAGE_FILES else f"{directory}/{name}".removeprefix("/")


def looks_vendored(path: str) -> bool:
    """Whether its name says that it is a bundle or somebody else's code."""
    return _VENDORED.search(f"/{path}") is not None


def closeness(one: str, other: str) -> int:
    """How many leading directories two paths share."""
    return commonprefix((one, other)).count("/")


def nearest(paths: Sequence[str], path: str, count: int) -> list[str]:
    """The closest to `path` among sorted paths, at a cost that does not grow with their number."""
    middle = bisect_left(paths, path)
    window = paths[max(0, middle - count) : middle + count]
    return sorted(window, key=lambda other: (other != path, -closeness(path, other)))[:count]


class Codebase:
    def __init__(
        self, tree: Tree, families: Collection[str], withheld: Collection[str], kept: int = _KEPT_FILES
    ) -> None:
        self._tree = tree
        self._families = families
        self._withheld = withheld
        self._mentions: dict[str, Sequence[str]] = {}
        self.files_with = cache(self._files_with)
        self._modules = cache(self._find_modules)
        self._named = cache(self._find_named)
        self.text = lru_cache(kept)(self._text)
        self.outline = lru_cache(kept)(self._outline)

    def _text(self, path: str) -> str:
        text = None if path in self._withheld else read_if_here(self._tree, path)
        return text if text and len(text) <= MAX_PARSED_CHARACTERS else ""

    def _outline(self, path: str) -> FileOutline:
        return outline_of(path, self.text(path))

    @cached_property
    def _paths(self) -> list[str]:
        same_family = (path for path in self._tree.paths() if family_of(path) in self._families)
        return sorted(path for path in same_family if path not in self._withheld and not looks_vendored(path))

    def look_up(self, words: Iterable[str]) -> None:
        """Finds the files for all of these words in one pass over the repository."""
        if missing := set(words).difference(self._mentions):
            found = self._tree.mentions(missing, self._paths)
            self._mentions.update({word: found.get(word, ()) for word in missing})

    def mentioning(self, word: str) -> Sequence[str]:
        """The sorted paths that hold a word. It must have been passed to `look_up` first."""
        return self._mentions.get(word, ())

    def _files_with(self, word: str, family: str) -> Sequence[str]:
        """The sorted paths in one family of languages that hold a word. `look_up` makes this quick for many words."""
        self.look_up([word])
        return [path for path in self._mentions[word] if family_of(path) == family]

    def files_above(self, path: str, names: str) -> list[str]:
        """The files whose name matches a pattern, in the directories that hold a path, nearest first."""
        return [found for directory, found in self._named(names) if path.startswith(directory)]

    def _find_named(self, names: str) -> list[tuple[str, str]]:
        """Each file whose path ends in the pattern, with the directory before that. The deepest come first."""
        ending = re.compile(rf"(?:^|(?<=/))(?:{names})$")
        found = [(path[: match.start()], path) for path in self._tree.paths() if (match := ending.search(path))]
        return sorted(found, key=lambda pair: -len(pair[0]))

    def has_word(self, path: str, word: str) -> bool:
        paths = self.mentioning(word)
        place = bisect_left(paths, path)
        return place < len(paths) and paths[place] == path

    @cached_property
    def _by_last_name(self) -> dict[str, list[str]]:
        modules: dict[str, list[str]] = {}
        for path in self._paths:
            modules.setdefault(module_of(path).rpartition("/")[2], []).append(path)
        return modules

    def _find_modules(self, module: str) -> list[str]:
        """The files of a module. A name that starts with `/` is a whole path, and any other the end of one."""
        named = self._by_last_name.get(module.rpartition("/")[2], ())
        if module.startswith("/"):
            return [path for path in named if module_of(path) == module[1:]]
        return [path for path in named if f"/{module_of(path)}".endswith(f"/{module}")]

    def module_file(self, module: str, importer: str) -> str | None:
        """The file that a Python or JavaScript import names."""
        family = family_of(importer)
        if family == "javascript":
            # An alias for the project's root, such as `@/` or `~/`, and the suffix.
            module = re.sub(r"^[@~#$]\w*/|\.(?:[cm]?[jt]sx?|vue|svelte)$", "", module)
        if module.startswith("."):
            module = "/" + normpath(join(dirname(importer), module)).removeprefix(".")
        module = module.removesuffix("/index") or "/"
        found = [path for path in nearest(self._modules(module), importer, 20) if family_of(path) == family]
        if family == "python" and not module.startswith("/"):
            # `import json` does not mean `app/json.py` when `app` is a package.
            roots = {path: f"/{module_of(path)}".removesuffix(f"/{module}") for path in found}
            found = [path for path in found if not roots[path] or not self._is_package(roots[path])]
        return min(found, key=lambda path: (-closeness(path, importer), path.endswith((".pyi", ".d.ts"))), default=None)

    def likely_files(self, word: str, names: Iterable[str], origin: str) -> list[str]:
        """Files that hold a word and are named like a module or type, or lie in a directory that is."""
        paths = self.mentioning(word)
        found: list[str] = []
        for name in names:
            parts = name.split("/")
            # `app/shop/cart` is tried as that, as `shop/cart` and as `cart`.
            endings = ("/".join(parts[start:]) for start in range(len(parts)))
            found += nearest(next(filter(None, map(self._modules, endings)), []), origin, 5)
            for directory in nearest(self._directories.get(parts[-1], ()), origin, 5):
                start = bisect_left(paths, directory)
                found += (path for path in paths[start : start + 20] if path.startswith(directory))
        return [path for path in found if self.has_word(path, word) and family_of(path) == family_of(origin)]

    @cached_property
    def _directories(self) -> dict[str, list[str]]:
        directories: dict[str, list[str]] = {}
        for directory in sorted({path.rpartition("/")[0] + "/" for path in self._paths}):
            directories.setdefault(directory.split("/")[-2], []).append(directory)
        return directories

    def has_directory(self, name: str) -> bool:
        return name in self._directories

    def _is_package(self, directory: str) -> bool:
        return any(path.endswith("__init__.py") for path in self._modules(directory))
