"""The view of a change that models get: secrets masked, `never_send` files absent."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from reviewer.domain.change import Change, FileChange, Hunk, Match, Subject, Tree
from reviewer.domain.findings import Claim
from reviewer.domain.globs import matches

Mask = Callable[[str], str]


@dataclass(frozen=True)
class _ConcealedTree:
    tree: Tree
    hidden: Callable[[str], bool]
    mask: Mask
    _paths: list[str] = field(default_factory=list)

    def paths(self) -> Sequence[str]:
        if not self._paths:
            self._paths.extend(path for path in self.tree.paths() if not self.hidden(path))
        return self._paths

    def has(self, path: str) -> bool:
        return not self.hidden(path) and self.tree.has(path)

    def read(self, path: str) -> str | None:
        text = None if self.hidden(path) else self.tree.read(path)
        return text and self.mask(text)

    def search(self, needles: Sequence[str], *, words: bool = False, limit: int = 200) -> Sequence[Match]:
        found = self.tree.search(needles, words=words, limit=limit)
        return [match._replace(text=self.mask(match.text)) for match in found if not self.hidden(match.path)]

    def mentions(self, words: Collection[str], paths: Sequence[str]) -> Mapping[str, Sequence[str]]:
        return self.tree.mentions(words, [path for path in paths if not self.hidden(path)])


def hidden_paths(change: Change, never_send: tuple[str, ...]) -> Callable[[str], bool]:
    """A file does not become fit to send by being renamed."""
    moved_out = {file.path for file in change.files if matches(never_send, file.old_path)}
    return lambda path: path in moved_out or matches(never_send, path)


def conceal_claim(claim: Claim, mask: Mask) -> Claim:
    return claim.but(title=mask(claim.title), body=mask(claim.body), evidence=mask(claim.evidence))


def conceal(subject: Subject, hidden: Callable[[str], bool], mask: Mask) -> Subject:
    """Later stages read only this view, so a quote of masked code still matches and no stage can leak the original."""
    change = subject.change

    def masked(hunks: tuple[Hunk, ...]) -> tuple[Hunk, ...]:
        return tuple(_masked_hunk(hunk, mask) for hunk in hunks)

    def concealed(file: FileChange) -> FileChange:
        if hidden(file.path):
            return replace(file, hunks=(), digest=None)
        return replace(file, hunks=masked(file.hunks), digest=file.digest and masked(file.digest))

    change = replace(
        change,
        files=tuple(map(concealed, change.files)),
        title=mask(change.title),
        description=mask(change.description),
        commits=tuple(map(mask, change.commits)),
    )
    return Subject(change, *(_ConcealedTree(t, hidden, mask) for t in (subject.head, subject.merge_base, subject.base)))


def _masked_hunk(hunk: Hunk, mask: Mask) -> Hunk:
    # Masked as one text, since a private key spans lines.
    text = "\n".join([hunk.heading, *(line.text for line in hunk.lines)])
    if (masked := mask(text)) == text:
        return hunk
    heading, *texts = masked.split("\n")
    return Hunk(tuple(line._replace(text=new) for line, new in zip(hunk.lines, texts, strict=True)), heading)
