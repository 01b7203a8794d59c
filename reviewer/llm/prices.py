"""What a call costs, in US dollars. A model that is not listed has an unknown price, never a price of zero."""

from collections.abc import Mapping

from reviewer.config.model import Price
from reviewer.domain.result import Usage
from reviewer.llm.model import Provider, Tokens

EXPECTED_OUTPUT = 1500
"""The tokens assumed for one answer, reasoning included; also the least that a call is worth making with."""
_CACHE_WRITE = 1.25

# Per million input, output and cached input tokens, base tier, December 2026, as Pydantic's genai-prices lists them.
_LISTED = {
    "anthropic:claude-fable-5-2": (8, 40, 0.20),
    "anthropic:claude-opus-5-5": (4, 20, 0.20),
    "anthropic:claude-sonnet-5-6": (2, 10, 0.10),
    "anthropic:claude-sonnet-5-5": (2, 10, 0.10),
    "anthropic:claude-haiku-5-5": (0.10, 0.50, 0.01),
    "openai:gpt-6.3-astra": (8, 40, 0.40),
    "openai:gpt-6.2-sol": (2, 10, 0.10),
    "openai:gpt-6.1-terra": (1, 5, 0.05),
    "openai:gpt-6-luna": (0.10, 0.50, 0.01),
    "gemini:gemini-4-carbon": (4, 20, 0.20),
    "gemini:gemini-4-argon": (4, 20, 0.20),
    "gemini:gemini-4-neon": (3, 15, 0.15),
    "gemini:gemini-4-hydrogen": (1.50, 7.50, 0.075),
    "gemini:gemini-3.8-flash": (1.50, 7.50, 0.15),  # From 2027-01-01; half that until then.
    "gemini:gemini-3.5-flash-lite": (0.30, 2.50, 0.03),
}


def price_of(provider: Provider, overrides: Mapping[str, Price]) -> Price | None:
    if price := overrides.get(provider.name) or overrides.get(provider.model):
        return price
    if listed := _LISTED.get(f"{provider.kind}:{provider.undated_model}"):
        return Price(input=listed[0], output=listed[1], cached_input=listed[2])
    return None


def cost(provider: Provider, price: Price, tokens: Tokens) -> float:
    """Cache reads cost the full input price unless a lower one is known."""
    fresh = max(0, tokens.input - tokens.cache_read - tokens.cache_write)
    read_price = price.input if price.cached_input is None else price.cached_input
    write_price = price.input * (_CACHE_WRITE if provider.kind in ("anthropic", "openai") else 1)
    inputs = fresh * price.input + tokens.cache_read * read_price + tokens.cache_write * write_price
    return (inputs + tokens.output * price.output) / 1_000_000


def usage_of(provider: Provider, price: Price | None, tokens: Tokens) -> Usage:
    return Usage(
        calls=1,
        input_tokens=tokens.input,
        cached_tokens=tokens.cache_read,
        output_tokens=tokens.output,
        cost_usd=cost(provider, price, tokens) if price else "unknown",
    )
