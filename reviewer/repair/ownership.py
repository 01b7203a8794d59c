"""Which role may change which file. Every edit is checked here before any of it is run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from posixpath import basename
from typing import Literal

from reviewer.change.source import Source
from reviewer.config.model import CONFIG_PATH
from reviewer.context.syntax import parses
from reviewer.domain.globs import matches
from reviewer.domain.paths import is_ci, is_manifest, is_test
from reviewer.domain.rule_files import is_rules
from reviewer.privacy.masking import MARK
from reviewer.repair.environment import SHORTEST_COPY
from reviewer.repair.records import DIRECTORY
from reviewer.repair.stops import Rejected
from reviewer.repair.weakening import weakening

Role = Literal["test-designer", "implementer"]

_GIT_FILES = (".gitattributes", ".gitignore", ".gitmodules")
# They decide which tests run and what counts as passing.
_HARNESS = (
    *("pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "noxfile.py", "sitecustomize.py", "usercustomize.py"),
    *("jest.config.*", "jest.setup.*", "vitest.*.*", "vite.config.*", ".mocharc*", "karma.conf.*", "makefile"),
    *("mvnw*", ".mvn/", "gradlew*", "gradle.properties", "junit-platform.properties", "phpunit.xml*"),
)


@dataclass(frozen=True)
class Ownership:
    allow: tuple[str, ...]
    never_send: tuple[str, ...]
    scripts: frozenset[str]
    """The words of the test and build commands, some of which name files."""
    subject: str
    """The file that the finding is about."""
    installed: tuple[str, ...] = ()
    """Dependencies in the worktree. An edit there would be neither undone nor delivered."""
    is_rule_file: Callable[[str], bool] = is_rules

    def objection(self, role: Role, path: str) -> str:
        """Why the role may not change the file. Empty if it may."""
        parts, lowered = path.lower().split("/"), path.lower()
        if {"", ".", ".."} & set(parts) or not path.isprintable() or "\\" in path:
            return "is not a plain path inside the repository"
        if ".git" in (part.rstrip(". ") for part in parts) or parts[-1] in _GIT_FILES:
            return "belongs to git"
        if lowered == CONFIG_PATH or parts[0] == DIRECTORY or self.is_rule_file(path):
            return "is the reviewer's configuration"
        if any(f"{lowered}/".startswith(f"{name.lower()}/") for name in self.installed):
            return "is an installed dependency, or lies in one"
        if matches(self.never_send, path):
            return "is listed in never_send"
        if self.allow and not matches(self.allow, path):
            return "is outside --allow"
        if is_ci(path) and not any(is_ci(f"{glob.lstrip('/')}/x") and matches((glob,), path) for glob in self.allow):
            return "is a workflow, and no --allow glob names its place"
        if is_test(path) != (role == "test-designer"):
            return f"is {'a' if is_test(path) else 'not a'} test file, and so not the {role}'s"
        if self._runs_the_tests(path) and not self._is_named(path):
            return "decides how the tests run, and --allow does not name it"
        return ""

    def _runs_the_tests(self, path: str) -> bool:
        is_script = path in self.scripts and (path.endswith(".sh") or not is_test(path))
        return is_script or is_manifest(path) or matches(_HARNESS, path.lower())

    def _is_named(self, path: str) -> bool:
        return path == self.subject or any(basename(glob) == basename(path) for glob in self.allow)


def vet(source: Source, role: Role, ownership: Ownership, secrets: Sequence[str]) -> list[str]:
    """The paths that changed between the source's merge base and head."""
    before, after = source.merge_base, source.head
    old, new = before.entries, after.entries
    changed = sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
    for path in changed:
        if any(entry and (entry.is_symlink or entry.is_submodule) for entry in (old.get(path), new.get(path))):
            raise Rejected(f"{path} is a symlink or a submodule")
        if why := ownership.objection(role, path):
            raise Rejected(f"{path} {why}")
        was, now = before.read(path), after.read(path)
        if now and now.count(MARK) > (was or "").count(MARK):
            raise Rejected(f"the edit writes a mask into {path}; leave the lines that hold one as they are")
        if now and any(len(s) >= SHORTEST_COPY and s in now and s not in (was or "") for s in secrets):
            raise Rejected(f"the edit writes a credential from the environment into {path}")
        if role == "test-designer":
            if path in old and (was is None or now is None):
                raise Rejected(f"{path} is an existing test file, which may not be deleted or replaced")
            if why := weakening(path, was or "", now or ""):
                raise Rejected(f"the edit to {path} {why}; existing tests may only be added to")
    return changed


def unparsable(source: Source, paths: list[str]) -> list[str]:
    """Those that the change has broken. A file that never parsed may use syntax that our parser lacks."""
    return [
        path
        for path in paths
        if parses(path, source.head.read(path) or "") is False
        and (not source.merge_base.has(path) or parses(path, source.merge_base.read(path) or ""))
    ]
