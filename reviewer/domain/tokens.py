"""Token counts without a tokenizer, whose vocabulary would have to be downloaded and would fit one vendor only."""

BYTES_PER_TOKEN = 2.5
"""What Claude's tokenizer gives. The other vendors' give fewer tokens, so for them the estimate errs high."""


def estimate_tokens(text: str) -> int:
    """Counted in bytes, so that a Korean or Japanese character is at least one token."""
    return int(len(text.encode(errors="replace")) / BYTES_PER_TOKEN) + 1
