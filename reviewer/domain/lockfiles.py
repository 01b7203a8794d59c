"""Which files are lockfiles, and in which format."""

import re

_NAMES = {
    "npm": r"package-lock\.json|npm-shrinkwrap\.json",
    "yarn": r"yarn\.lock",
    "pnpm": r"pnpm-lock\.yaml",
    "bun": r"bun\.lock",
    "deno": r"deno\.lock",
    "toml": r"(?:poetry|uv|pdm|Cargo)\.lock|pylock(?:\.[\w-]+)?\.toml",
    "pipenv": r"Pipfile\.lock",
    "go": r"go(?:\.work)?\.sum",
    "bundler": r"Gemfile\.lock|gems\.locked|[\w.-]+\.gemfile\.lock",
    "composer": r"composer\.lock",
    "gradle": r"[\w.-]+\.lockfile",
    "nuget": r"packages\.lock\.json",
    "pub": r"pubspec\.lock",
    "mix": r"mix\.lock",
    "swift": r"Package\.resolved",
    "cocoapods": r"Podfile\.lock",
    "renv": r"renv\.lock",
    "plain": r"(?:flake|conan|paket|rebar|Chart|Gopkg|stack\.yaml)\.lock|\.terraform\.lock\.hcl|Cartfile\.resolved",
}
_LOCKFILE = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _NAMES.items()))


def format_of(path: str) -> str | None:
    found = _LOCKFILE.fullmatch(path.rpartition("/")[2])
    return found.lastgroup if found else None


def is_lockfile(path: str) -> bool:
    return format_of(path) is not None
