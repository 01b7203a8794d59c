"""A report that another tool wrote: reading it, and finding the repository's files that it names."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from reviewer.domain.named_file import read_named

_INSTALLED = ("/node_modules/", "/site-packages/", "/dist-packages/")
_LONGEST_PATH = 4096


def read_report(path: Path, kind: str) -> bytes:
    return read_named(path, f"The {kind} report {path}", "check the path, and that the tool that writes it finished")


def locate(names: Collection[str], paths: Sequence[str], report: Path) -> dict[str, tuple[str, ...]]:
    """The repository paths that each name can mean: usually one, none for a foreign file, several if it is unclear.

    The tool ran in a checkout whose place is unknown, and perhaps in a subfolder of it.
    """
    by_name = defaultdict(list)
    for path in paths:
        by_name[posixpath.basename(path)].append(path)
    known = frozenset(paths)
    cleaned = {name: posixpath.normpath(name[:_LONGEST_PATH].replace("\\", "/")) for name in names}
    splits = {name: dict(_splits(clean, known)) for name, clean in cleaned.items()}
    votes = Counter(root for roots in splits.values() for root in roots)
    folder = f"/{report.absolute().parent.as_posix()}/"
    found = {}
    for name, clean in cleaned.items():
        tail = "/" + clean.lstrip("/").replace("../", "")
        relative = not clean.startswith("/") and clean[1:2] != ":"
        below = [path for path in by_name[posixpath.basename(clean)] if relative and f"/{path}".endswith(tail)]
        found[name] = _nearest(below, tail, folder) or _under_checkout(splits[name], votes)
    return found


def _splits(name: str, known: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each way to read `name` as a checkout's place followed by a repository path."""
    parts = name.split("/")
    for cut in range(max(0, len(parts) - 64), len(parts)):
        if (path := "/".join(parts[cut:])) in known:
            yield name.removesuffix(path), path


def _nearest(paths: Sequence[str], tail: str, folder: str) -> tuple[str, ...]:
    """In a monorepo, a report lies inside the package that it describes."""

    def closeness(path: str) -> int:
        package = f"/{path}".removesuffix(tail)
        parts = package.split("/")
        shared = [size for size in range(2, len(parts) + 1) if "/".join(parts[:size]) + "/" in folder]
        if not package:
            return 1
        # A source root such as `src/main/java` lies beside the report, so a part of the way is a weaker sign.
        return 1 + len(parts) if len(parts) in shared else max(shared, default=0) - len(folder)

    best = max(map(closeness, paths), default=0)
    return tuple(path for path in paths if closeness(path) == best)


def _under_checkout(splits: dict[str, str], votes: Counter[str]) -> tuple[str, ...]:
    """The checkout is the place that explains most names; a name further down it is of an untracked file."""
    if not splits:
        return ()
    root = max(splits, key=lambda root: (votes[root], -len(root)))
    above = (root[: cut + 1] for cut, character in enumerate(root[:-1]) if character == "/")
    outvoted = any(votes[other] >= votes[root] for other in above) or (
        root[:1] not in ("", "/") and votes[""] >= votes[root]
    )
    return () if outvoted or any(mark in f"/{root}" for mark in _INSTALLED) else (splits[root],)
