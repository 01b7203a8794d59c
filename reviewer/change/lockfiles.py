"""Which files are lockfiles, and in which format."""

_FORMATS = {
    "package-lock.json": "json",
    "npm-shrinkwrap.json": "json",
    "yarn.lock": "yarn",
    "pnpm-lock.yaml": "pnpm",
    "bun.lock": "bun",
    "deno.lock": "json",
    "poetry.lock": "toml",
    "uv.lock": "toml",
    "pdm.lock": "toml",
    "pylock.toml": "toml",
    "Pipfile.lock": "json",
    "Cargo.lock": "toml",
    "go.sum": "go",
    "go.work.sum": "go",
    "Gemfile.lock": "gem",
    "gems.locked": "gem",
    "composer.lock": "json",
    "gradle.lockfile": "gradle",
    "packages.lock.json": "json",
    "pubspec.lock": "pub",
    "mix.lock": "mix",
    "Package.resolved": "json",
    "Podfile.lock": "pods",
    "flake.lock": "json",
}


def is_lockfile(path: str) -> bool:
    return path.rpartition("/")[2] in _FORMATS
