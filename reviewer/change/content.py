"""Tells a binary file, which is skipped, from a source file that only looks like one."""

import codecs
import re
from pathlib import PurePosixPath

from reviewer.change.objects import SNIFFED_BYTES, Blob

_SOURCE = re.compile(
    r"\.(py[iwx]?|ipynb|[cm]?[jt]sx?|vue|svelte|astro|x?html?|s?css|less|svg|go|rs|java|kts?|scala|groovy|gradle|clj[sc]?"
    r"|[ch](pp|xx)?|cc|hh|mm?|cs|fs|vbs?|swift|dart|rb|erb|rake|php|phtml|p[lm]|lua|r|jl|exs?|erl|hs|ml|zig|nim|sol"
    r"|(ba|z|k|fi)?sh|ps[dm]?1|bat|cmd|sql|graphql|proto|tf|hcl|nix|cmake|mk|bzl|json[c5]?|ya?ml|toml|ini|cfg|conf|env"
    r"|xml|properties|(cs|fs|vb|vcx)proj|md|rst|txt)$"
    r"|(^|/)((docker|container|make|gem|rake|jenkins|proc|just|vagrant)file|\.git(attributes|modules|ignore))$",
    re.IGNORECASE,
)
_BINARY = re.compile(
    r"\.(png|jpe?g|gif|webp|avif|bmp|tiff?|ico|icns|pdf|woff2?|[ot]tf|eot|mp[34]|wav|ogg|webm|mov|zip|tar|t?gz|bz2|xz"
    r"|zst|7z|jar|whl|class|pyc|wasm|exe|dll|so|dylib|[ao]|bin|dat|db|sqlite3?|mo|npy|pkl|parquet)$",
    re.IGNORECASE,
)
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x1a\x1c-\x1f]")


def is_binary(path: str, blob: Blob) -> bool:
    # A PDF is the one common binary format that can go thousands of bytes without a NUL.
    return blob.looks_binary or (PurePosixPath(path).suffix.lower() == ".pdf" and blob.content.startswith(b"%PDF-"))


def passes_for_source(path: str, blob: Blob) -> bool:
    """Whether a tool might still run or read this binary-looking file as text."""
    start = blob.content[:SNIFFED_BYTES]
    if _SOURCE.search(path) or start.startswith(b"#!"):
        return True
    if _BINARY.search(path):
        return False
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return True
    # Text with the odd NUL in it, or UTF-16 without its mark.
    return start.count(0) <= len(start) * 0.55 and not _CONTROL.search(start)
