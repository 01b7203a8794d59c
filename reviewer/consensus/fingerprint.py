"""Identity that comes from code, never from a line number or a reviewer's wording."""

import hashlib
from collections.abc import Container
from itertools import count

from reviewer.domain.digests import digest


def squeezed(code: str) -> str:
    """Without whitespace, so that indentation, wrapping and line endings make no difference."""
    return "".join(code.split())


def fingerprint(code: str) -> str:
    return digest(squeezed(code))


def finding_id(path: str, code_fingerprint: str, taken: Container[str]) -> str:
    """Short enough to type. Different problems in the same code take the next free id."""
    ids = (hashlib.sha256(f"{path}\0{code_fingerprint}\0{n}".encode()).hexdigest()[:8] for n in count())
    return next(candidate for candidate in ids if candidate not in taken)
