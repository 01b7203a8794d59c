import pytest

from reviewer.config.model import Price
from reviewer.llm.model import Provider, Tokens
from reviewer.llm.prices import cost, price_of
from reviewer.llm.vendors import VENDORS


def provider(name):
    return Provider(*name.split(":", 1), base_url="")


@pytest.mark.parametrize("name", [f"{kind}:{model}" for kind, vendor in VENDORS.items() for model in vendor.models])
def test_every_default_model_has_a_price(name):
    price = price_of(provider(name), {})

    assert 0 < price.cached_input < price.input < price.output


@pytest.mark.parametrize("name", ["anthropic:claude-opus-5-6", "compatible:gpt-6-luna", "openai:gpt-6.2-sol-pro"])
def test_an_unlisted_model_has_no_price_rather_than_a_price_of_zero(name):
    assert price_of(provider(name), {}) is None


@pytest.mark.parametrize("name", ["anthropic:claude-sonnet-5-5-20261001", "openai:gpt-6.2-sol-2026-10-01"])
def test_a_dated_snapshot_costs_what_its_model_does(name):
    assert price_of(provider(name), {}).output == 10


def test_the_most_exact_override_wins_and_may_be_free():
    free, dear = Price(input=0, output=0), Price(input=9, output=9)

    assert price_of(provider("openai:gpt-6-luna"), {"gpt-6-luna": dear}) == dear
    assert price_of(provider("openai:gpt-6-luna"), {"gpt-6-luna": dear, "openai:gpt-6-luna": free}) == free


def test_cache_reads_and_writes_have_their_own_prices():
    sonnet = provider("anthropic:claude-sonnet-5-6")
    tokens = Tokens(input=1_000_000, output=100_000, cache_read=500_000, cache_write=400_000)

    assert cost(sonnet, price_of(sonnet, {}), tokens) == pytest.approx(0.2 + 0.05 + 1.0 + 1.0)


def test_cache_reads_cost_full_price_where_no_lower_one_is_known():
    tokens = Tokens(input=1_000_000, cache_read=900_000)

    assert cost(provider("compatible:a"), Price(input=3, output=9), tokens) == pytest.approx(3)
