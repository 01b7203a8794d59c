# /// script
# requires-python = ">=3.11"
# dependencies = ["genai-prices"]
# ///
"""Writes reviewer/llm/prices.csv from Pydantic's genai-prices: `uv run --upgrade scripts/prices.py`."""

import csv
import re
from datetime import UTC, datetime
from pathlib import Path

from genai_prices.data_snapshot import get_snapshot

FAMILIES = {"anthropic": r"claude-", "openai": r"gpt-\d|o\d", "google": r"gemini-"}
NOT_FOR_TEXT = re.compile(r"audio|embedding|image|live|realtime|search|transcribe|tts|\.ft|:")


def base_rate(rate: object) -> float:
    """Where a long prompt costs more, the rate for a short one."""
    return float(getattr(rate, "base", rate))


rows = []
for vendor in get_snapshot().providers:
    for model in vendor.models if vendor.id in FAMILIES else ():
        price = model.get_prices(datetime.now(UTC))
        is_wanted = re.match(FAMILIES[vendor.id], model.id) and not NOT_FOR_TEXT.search(model.id)
        if is_wanted and price.input_mtok and price.output_mtok:
            rates = price.input_mtok, price.output_mtok, price.cache_read_mtok or price.input_mtok
            rows.append([model.id, *(f"{base_rate(rate):g}" for rate in rates)])

with (Path(__file__).resolve().parent.parent / "reviewer/llm/prices.csv").open("w", newline="") as file:
    csv.writer(file, lineterminator="\n").writerows([["model", "input", "output", "cached_input"], *sorted(rows)])
