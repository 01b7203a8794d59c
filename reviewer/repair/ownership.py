"""Which role may change which file. Every edit passes here, whoever made it."""

from dataclasses import dataclass
from posixpath import basename
from typing import Literal

from reviewer.config.model import CONFIG_PATH
from reviewer.domain.globs import matches
from reviewer.domain.paths import is_ci, is_manifest, is_rules, is_test
from reviewer.repair.records import DIRECTORY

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

    def objection(self, role: Role, path: str) -> str:
        """Why the role may not change the file. Empty if it may."""
        parts, lowered = path.lower().split("/"), path.lower()
        if {"", ".", ".."} & set(parts) or not path.isprintable() or "\\" in path:
            return "is not a plain path inside the repository"
        if ".git" in (part.rstrip(". ") for part in parts) or parts[-1] in _GIT_FILES:
            return "belongs to git"
        if lowered == CONFIG_PATH or parts[0] == DIRECTORY or is_rules(path):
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
