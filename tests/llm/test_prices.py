import pytest

from reviewer.config.model import Price
from reviewer.llm.model import Provider, Tokens
from reviewer.llm.prices import assumed_price, cost, price_of
from reviewer.llm.spec import VENDORS


def provider(name):
    return Provider(*name.split(":", 1), base_url="")


@pytest.mark.parametrize("name", [f"{kind}:{model}" for kind, vendor in VENDORS.items() for model in vendor.models])
def test_every_default_model_has_a_price(name):
    price = price_of(provider(name), {})

    assert 0 < price.cached_input < price.input < price.output


def test_a_compatible_server_has_no_price_rather_than_a_price_of_zero():
    local = provider("compatible:gpt-6-luna")

    assert (price_of(local, {}), assumed_price(local, {})) == (None, None)


@pytest.mark.parametrize(
    ("name", "dearest"),
    [
        ("anthropic:claude-opus-9", "anthropic:claude-fable-5-2"),
        ("bedrock:global.anthropic.claude-opus-9", "anthropic:claude-fable-5-2"),
        ("openai:gpt-6.2-sol-pro", "openai:gpt-6.3-astra"),
        ("azure:my-deployment", "openai:gpt-6.3-astra"),
        ("vertex:gemini-5", "gemini:gemini-4-carbon"),
    ],
)
def test_an_unlisted_model_of_a_known_vendor_costs_what_its_dearest_does_and_says_so(name, dearest):
    assert price_of(provider(name), {}) == price_of(provider(dearest), {})
    assert dearest.partition(":")[2] in assumed_price(provider(name), {})
    assert assumed_price(provider(name), {name: Price(input=1, output=1)}) is None


@pytest.mark.parametrize(
    ("name", "url", "output"),
    [
        ("bedrock:global.anthropic.claude-sonnet-5-6", "", 10),
        ("bedrock:us.anthropic.claude-haiku-4-5-20251001-v1:0", "", 5.5),
        ("vertex:claude-opus-4-5@20251101", "/locations/global/publishers", 25),
        ("vertex:claude-sonnet-5-6", "/locations/eu/publishers", 11),
        ("vertex:gemini-4-neon", "", 15),
        ("azure:gpt-6.2-sol", "", 10),
        ("claude-cli:sonnet", "", 10),
        ("claude-cli:opus", "", 20),
        ("anthropic:claude-opus-4-1", "", 75),
    ],
)
def test_a_model_keeps_its_price_on_every_route_but_for_a_regions_surcharge(name, url, output):
    routed = Provider(*name.split(":", 1), url)

    assert (price_of(routed, {}).output, assumed_price(routed, {})) == (output, None)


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


def test_max_cost_holds_for_an_unlisted_model_and_the_receipt_says_how(buggy):
    result = buggy.run("--max-cost", "0.01", pool=["claude-opus-9"], kind="anthropic")

    assert (result["exit"], buggy.models.calls) == (3, [])
    assert any("dearest" in note for note in result["receipt"]["notes"])
