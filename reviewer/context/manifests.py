"""What the manifests say of the outside packages that a change uses."""

import re
import sys
from collections.abc import Iterator
from itertools import accumulate

from reviewer.change.grammars import family_of
from reviewer.context.codebase import Codebase
from reviewer.context.outline import FileOutline
from reviewer.context.spans import ContextSpan, Kind, Snippet
from reviewer.domain.change import FileChange

_MANIFESTS = {
    "javascript": r"package\.json",
    "python": r"pyproject\.toml|setup\.(?:py|cfg)|Pipfile|requirements[\w.-]*(?:/[\w.-]+)?\.(?:txt|in)",
    "go": r"go\.mod",
    "rust": r"Cargo\.toml",
    "ruby": r"Gemfile|[\w-]+\.gemspec",
}
_PACKAGE = {"javascript": r"(?:@[\w.-]+/)?\w[\w.-]*(?=/|$)", "go": r"[\w-]+\..*"}
"""The part of an import that names a package. In other languages it is the first word."""
_QUOTED_IMPORT = re.compile(r"""\b(?:import|from|require)[ (]+['"]([^'"]+)""")
_MAX_ENTRIES = 2


def dependency_context(code: Codebase, file: FileChange, new: FileOutline) -> Iterator[ContextSpan | Snippet]:
    """The entry of each package that added lines use, and a message for a new import that has none."""
    family = family_of(file.path)
    packages = _packages(file, new) if family in _MANIFESTS else {}
    if not packages or not (manifests := code.files_above(file.path, _MANIFESTS[family])):
        return
    for package, module in packages.items():
        is_new = any(package in line.text for line in file.lines("+") if line.new in new.import_lines)
        is_own = code.module_file(module, file.path) not in (None, file.path)
        # A JavaScript package is often wrapped by a file of the same name, so its entry is sought all the same.
        if is_own and family == "python":
            continue
        entries = ((path, lines) for path in manifests if (lines := _entries(code.outline(path), package)))
        if entry := next(entries, None):
            yield ContextSpan(Kind.DEPENDENCY, *entry, "declares packages that the change uses", turn=int(not is_new))
        elif is_new and family in ("javascript", "python") and not (is_own or code.has_directory(package)):
            yield Snippet(manifests[0], 1, "", f"no entry here or in a manifest above is named {package}")


def _packages(file: FileChange, new: FileOutline) -> dict[str, str]:
    """By package, one of its modules that added lines import or use."""
    family = family_of(file.path)
    words = {word for line in file.added for word in re.findall(r"\w+", new.code_at(line))}
    modules = [imported.module or imported.name for alias, imported in new.imports.items() if alias in words]
    if family in ("javascript", "ruby"):
        modules += (module for line in file.lines("+") for module in _QUOTED_IMPORT.findall(line.text))
    found = {name[0]: module for module in modules if (name := re.match(_PACKAGE.get(family, r"\w+"), module))}
    built_in = sys.stdlib_module_names if family == "python" else ("crate", "self", "super", "std")
    return {package: module for package, module in found.items() if package not in built_in}


def _entries(manifest: FileOutline, package: str) -> list[int]:
    """The lines that name a package, each with the heading of its section, such as `devDependencies`."""
    if manifest.path.endswith(".json"):
        entry = re.compile(rf'"{re.escape(package)}"\s*:')
    elif manifest.path.endswith("go.mod"):
        modules = accumulate(package.split("/"), lambda module, part: f"{module}/{part}")
        entry = re.compile(rf"(?<!\S)(?:{'|'.join(map(re.escape, modules))})(?:/v\d+)?(?!\S)")
    else:
        # Python's `yaml` is installed as `PyYAML`, and `dateutil` as `python-dateutil`.
        name = "[-_]".join(map(re.escape, re.split("[-_]", package)))
        entry = re.compile(rf"""(?:^|['"])\s*(?:py|python-)?{name}\b""", re.IGNORECASE)
    numbers = [number for number, line in enumerate(manifest.lines, 1) if entry.search(line)]
    found = [number for number in numbers if manifest.code[number - 1].strip()][:_MAX_ENTRIES]
    return sorted({*found, *(heading for number in found for heading in manifest.lines_above(number)[:1])})
