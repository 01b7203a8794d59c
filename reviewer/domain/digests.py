"""Content digests, by which runs recognise what they have seen."""

import base64
import hashlib


def digest(*parts: str) -> str:
    """96 bits: short enough to store by the thousand, too long for a harmful edit to be made to match another."""
    content = "\0".join(parts).encode(errors="replace")
    return base64.urlsafe_b64encode(hashlib.blake2b(content, digest_size=12).digest()).decode()
