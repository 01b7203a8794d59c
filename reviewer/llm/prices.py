"""What a call costs, in US dollars. A price that is not known is assumed high or shown as unknown, never as zero."""

from collections.abc import Mapping

from reviewer.config.model import Price
from reviewer.domain.result import Usage
from reviewer.llm.model import Provider, Tokens, WireProtocol

EXPECTED_OUTPUT = 1500
"""The tokens assumed for one answer, reasoning included; also the least that a call is worth making with."""
_CACHE_WRITE = 1.25
_REGIONAL = 1.1

# Per million input, output and cached input tokens, base tier, December 2026, as Pydantic's genai-prices lists them.
_Rates = tuple[float, float, float]
_LISTED: dict[WireProtocol, dict[str, _Rates]] = {
    "anthropic": {
        "claude-fable-5-2": (8, 40, 0.20),
        "claude-opus-5-5": (4, 20, 0.20),
        **dict.fromkeys(("claude-opus-5", *(f"claude-opus-4-{minor}" for minor in range(5, 9))), (5, 25, 0.50)),
        "claude-sonnet-5-6": (2, 10, 0.10),
        "claude-sonnet-5-5": (2, 10, 0.10),
        "claude-sonnet-5": (2, 10, 0.20),
        "claude-sonnet-4-6": (3, 15, 0.30),
        "claude-sonnet-4-5": (3, 15, 0.30),
        "claude-haiku-5-5": (0.10, 0.50, 0.01),
        "claude-haiku-4-5": (1, 5, 0.10),
    },
    "openai": {
        "gpt-6.3-astra": (8, 40, 0.40),
        "gpt-6.2-astra": (8, 40, 0.40),
        "gpt-6.2-sol": (2, 10, 0.10),
        "gpt-6.1-sol": (2, 10, 0.10),
        "gpt-6.1-terra": (1, 5, 0.05),
        "gpt-6-sol": (2, 10, 0.20),
        "gpt-6-luna": (0.10, 0.50, 0.01),
        "gpt-5.6-sol": (5, 30, 0.50),
        "gpt-5.6-terra": (2, 12, 0.20),
        "gpt-5.6-luna": (0.20, 1.20, 0.02),
        "gpt-5.5": (5, 30, 0.50),
        "gpt-5.4": (2.50, 15, 0.25),
        "gpt-5.4-mini": (0.75, 4.50, 0.075),
    },
    "gemini": {
        "gemini-4-carbon": (4, 20, 0.20),
        "gemini-4-argon": (4, 20, 0.20),
        "gemini-4-neon": (3, 15, 0.15),
        "gemini-4-hydrogen": (1.50, 7.50, 0.075),
        "gemini-3.8-flash": (1.50, 7.50, 0.15),  # From 2027-01-01; half that until then.
        "gemini-3.5-flash": (1.50, 9, 0.15),
        "gemini-3.5-flash-lite": (0.30, 2.50, 0.03),
    },
}
# Superseded and specialist models that cost more than any above, and are no guide to what a new model costs.
_OUTLIERS: dict[str, _Rates] = {
    "claude-fable-5": (10, 50, 1),
    "claude-fable-5-1": (10, 50, 0.25),
    "claude-opus-4-1": (15, 75, 1.50),
    "gpt-6-astra": (10, 50, 1),
    "gpt-6-cyber": (20, 100, 2),
    "gpt-5.6-cyber": (12.50, 75, 1.25),
    "gpt-5.5-pro": (30, 180, 30),
    "gpt-5.4-pro": (30, 180, 30),
}


def price_of(provider: Provider, overrides: Mapping[str, Price]) -> Price | None:
    """The configured price, else the listed one, else the vendor's dearest. A compatible server has no vendor."""
    if price := _configured(provider, overrides):
        return price
    if provider.protocol not in _LISTED:
        return None
    rates = _listed(provider) or _LISTED[provider.protocol][_dearest(provider.protocol)]
    fresh, output, cached = (round(rate * (_REGIONAL if _is_regional(provider) else 1), 6) for rate in rates)
    return Price(input=fresh, output=output, cached_input=cached)


def assumed_price(provider: Provider, overrides: Mapping[str, Price]) -> str | None:
    """What to tell the user, where the price is only assumed."""
    if _configured(provider, overrides) or provider.protocol not in _LISTED or _listed(provider):
        return None
    return (
        f"The price of {provider.name} is not known, so it is assumed to be that of its vendor's dearest current "
        f"model, {_dearest(provider.protocol)}; `prices` can set the real one."
    )


def _configured(provider: Provider, overrides: Mapping[str, Price]) -> Price | None:
    return overrides.get(provider.name) or overrides.get(provider.model)


def _listed(provider: Provider) -> _Rates | None:
    return _LISTED[provider.protocol].get(provider.plain_model) or _OUTLIERS.get(provider.plain_model)


def _dearest(vendor: WireProtocol) -> str:
    return max(_LISTED[vendor], key=_LISTED[vendor].__getitem__)


def _is_regional(provider: Provider) -> bool:
    """Whether Claude is kept within a region, for which Bedrock and Vertex charge more."""
    if provider.kind == "bedrock":
        return "global." not in provider.model
    at_vertex = provider.kind == "vertex" and provider.protocol == "anthropic"
    return at_vertex and "/locations/" in provider.base_url and "/locations/global/" not in provider.base_url


def cost(provider: Provider, price: Price, tokens: Tokens) -> float:
    """What these tokens cost, in dollars. Cache reads cost the full input price unless a lower one is known."""
    fresh = max(0, tokens.input - tokens.cache_read - tokens.cache_write)
    read_price = price.input if price.cached_input is None else price.cached_input
    write_price = price.input * (_CACHE_WRITE if provider.protocol in ("anthropic", "openai") else 1)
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
