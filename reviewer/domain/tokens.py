"""Token counts without a tokenizer, whose vocabulary would have to be downloaded and would fit one vendor only."""


def estimate_tokens(text: str) -> int:
    """Three bytes a token errs high for code, and gives a Korean or Japanese character a token of its own."""
    return len(text.encode(errors="replace")) // 3 + 1
