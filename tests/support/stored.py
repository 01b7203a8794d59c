"""Compares what an earlier release stored with what it opens as."""

BOOKKEEPING = ("challenge", "closed_by", "edits", "awaiting")
"""The keys of a claim that a result no longer has."""


def holds(whole, part, ignoring=BOOKKEEPING):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], part[key], ignoring) for key in part.keys() - ignoring)
    if isinstance(part, list):
        return len(whole) == len(part) and all(holds(*pair, ignoring) for pair in zip(whole, part, strict=True))
    return whole == part
