"""What is taken out of a command's output before a model or a record gets it."""

import re
from collections.abc import Iterator, Sequence

from reviewer.domain.change import Tree, split_lines
from reviewer.domain.globs import matches
from reviewer.privacy.conceal import Mask
from reviewer.privacy.masking import Masker

_QUOTED = re.compile(r'"([^"]{8,500})"|\'([^\']{8,500})\'')
_ASSIGNMENT = re.compile(r"[=:]")


def output_mask(tree: Tree, never_send: tuple[str, ...], secrets: Sequence[str]) -> Mask:
    """A traceback quotes source and a failure prints values, so both are masked for each `never_send` file."""
    texts = (tree.read(path) or "" for path in tree.paths() if matches(never_send, path))
    return Masker([*secrets, *(piece for text in texts for line in split_lines(text) for piece in _pieces(line))])


def _pieces(line: str) -> Iterator[str]:
    yield line
    yield _ASSIGNMENT.split(line, maxsplit=1)[-1]
    yield from (double or single for double, single in _QUOTED.findall(line))
