"""Follows a commit's symlinks, as far as they stay inside its tree."""

from collections.abc import Iterator
from typing import NamedTuple

from reviewer.domain.change import Tree

_MAX_HOPS = 20


class Destination(NamedTuple):
    path: str | None
    """Where it ends, whether or not anything is there. None if it leaves the tree or goes in a circle."""
    links: tuple[str, ...]
    """The links that were followed on the way."""


class Links:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.targets = tree.links()

    def follow(self, path: str) -> Destination:
        done: list[str] = []
        followed: list[str] = []
        pending = path.split("/")
        while pending:
            part = pending.pop(0)
            here = "/".join([*done, part])
            if here in self.targets:
                followed.append(here)
                if self.targets[here].startswith("/") or len(followed) > _MAX_HOPS:
                    return Destination(None, tuple(followed))
                pending[:0] = self.targets[here].split("/")
            elif part == "..":
                if not done:
                    return Destination(None, tuple(followed))
                done.pop()
            elif part not in ("", "."):
                done.append(part)
        return Destination("/".join(done), tuple(followed))

    def paths_below(self, link: str) -> Iterator[str]:
        """The paths by which a link to a folder reaches files. A link that is met a second time is not entered."""
        folder, followed = self.follow(link)
        if not folder or self._tree.has(folder) or len(set(followed)) < len(followed):
            return
        for path in (*self._tree.paths(), *self.targets):
            if path.startswith(f"{folder}/"):
                yield (below := link + path.removeprefix(folder))
                if path in self.targets:
                    yield from self.paths_below(below)
