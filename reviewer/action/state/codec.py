"""Values as text that can stand inside an HTML comment."""

import base64
import zlib
from typing import TypeVar

from reviewer.domain.values import Value

V = TypeVar("V", bound=Value)

VERSION = 1
LARGEST = 32 * 2**20
"""Bytes that one value may inflate to."""


class Unreadable(Exception):
    """The message completes "The stored state ..."."""


def encode(value: Value) -> str:
    # Defaults are written too: a later release may change them.
    return f"v{VERSION}:{base64.b64encode(zlib.compress(value.model_dump_json().encode())).decode()}"


def decode(text: str, shape: type[V]) -> V:
    version, _, payload = text.partition(":")
    if version != f"v{VERSION}":
        newer = version[:1] == "v" and version[1:].isdecimal() and version != "v0"
        raise Unreadable("was written by a newer version" if newer else "is corrupt")
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(base64.b64decode(payload, validate=True), LARGEST)
        # zlib's checksum is only verified at the end of the stream.
        if inflater.eof:
            return shape.model_validate_json(data)
    except (ValueError, zlib.error):
        pass
    raise Unreadable("is corrupt")
