import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviewer.domain.errors import UsageError
from reviewer.llm.model import Pool
from reviewer.llm.pool import resolve_pool
from tests.support.models import Refusal

KEYS = {"ANTHROPIC_API_KEY": "for-anthropic", "OPENAI_API_KEY": "for-openai", "GEMINI_API_KEY": "for-gemini"}
PASTED_KEY = "sk-" + "a1B2" * 10


def names(pool):
    return [provider.name for provider in pool.providers]


def only(models, environ=KEYS):
    [provider] = resolve_pool(models, "", environ).providers
    return provider


def test_each_key_brings_its_vendors_default_model():
    pool = resolve_pool("", "", KEYS)

    assert [(provider.name, provider.base_url, provider.key) for provider in pool.providers] == [
        ("anthropic:claude-sonnet-5-6", "https://api.anthropic.com/v1", "for-anthropic"),
        ("openai:gpt-6.2-sol", "https://api.openai.com/v1", "for-openai"),
        ("gemini:gemini-4-neon", "https://generativelanguage.googleapis.com/v1", "for-gemini"),
    ]
    assert (pool.exact, pool.notes, pool.unavailable) == (False, (), {})


@pytest.mark.parametrize("name", [*KEYS, "GOOGLE_API_KEY"])
def test_a_lone_key_yields_two_models_a_stand_by_and_a_note(name):
    pool = resolve_pool("", "", dict.fromkeys(KEYS, " ") | {name: "key"})

    assert len(set(names(pool))) == 3
    assert pool.first(2) == pool.first(3) == pool.providers[:2]
    assert len({provider.kind for provider in pool.providers}) == 1
    assert "Only one vendor's key" in pool.notes[0]


def test_two_keys_yield_a_stand_by_of_each_vendor():
    pool = resolve_pool("", "", KEYS | {"GEMINI_API_KEY": ""})

    assert [provider.name for provider in pool.first(3)] == ["anthropic:claude-sonnet-5-6", "openai:gpt-6.2-sol"]
    assert (names(pool)[2:], pool.notes) == (["anthropic:claude-sonnet-5-5", "openai:gpt-6.1-sol"], ())


def test_stand_bys_are_seated_in_place_of_a_vendor_whose_key_is_garbled():
    pool = resolve_pool("", "", {"ANTHROPIC_API_KEY": "k…", "OPENAI_API_KEY": "key"})

    assert [provider.name for provider in pool.first(2)] == ["openai:gpt-6.2-sol", "openai:gpt-6.1-sol"]


def test_no_key_is_an_empty_pool_and_not_a_choice_of_analyzers():
    assert resolve_pool("", "", {}) == Pool()


@pytest.mark.parametrize(("models", "providers"), [("none", ""), (" None\n", ""), ("openai:a", "none")])
def test_none_chooses_analyzers_alone(models, providers):
    pool = resolve_pool(models, providers, KEYS)

    assert (pool.analyzers_only, pool.providers) == (True, ())


@pytest.mark.parametrize(
    "typed",
    [
        "openai:a,anthropic:b",
        " OpenAI: a ,, anthropic:b, ",
        "\ufeffopenai:a\r\nanthropic:b\r\n",
        "# first, the cheap one\n- openai:a  # fast, too\n- 'anthropic:b'\n",
    ],
)
def test_the_list_reads_the_same_however_it_is_typed(typed):
    assert names(resolve_pool(typed, "", KEYS)) == ["openai:a", "anthropic:b"]


@pytest.mark.parametrize("model", ["qwen3:8b", "meta/llama-4:free", "@cf/meta/llama-3.1", "qwen@q4.0", "a@sha256:0f"])
def test_a_models_name_may_hold_the_separators(model):
    provider = only(f"compatible:{model}@http://127.0.0.1:9#MY_KEY", {"MY_KEY": "mine"})

    assert (provider.model, provider.base_url, provider.key) == (model, "http://127.0.0.1:9/v1", "mine")


@pytest.mark.parametrize("kind", ["anthropic", "openai", "gemini", "compatible"])
@pytest.mark.parametrize("prefix", ["", "/proxy"])
@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/"])
def test_a_base_url_works_with_and_without_its_version(kind, prefix, ending):
    assert only(f"{kind}:a@http://127.0.0.1:9{prefix}{ending}").base_url == f"http://127.0.0.1:9{prefix}/v1"


@pytest.mark.parametrize(
    ("typed", "path"),
    [
        ("/v1/chat/completions", "/v1"),
        ("/v1beta/openai/", "/v1beta/openai"),
        ("/api/paas/v4", "/api/paas/v4"),
        ("/openai/deployments/a?api-version=1", "/openai/deployments/a?api-version=1"),
    ],
)
def test_a_base_url_that_has_its_own_version_keeps_it(typed, path):
    assert only(f"compatible:a@HTTP://127.0.0.1:9{typed}").base_url == f"http://127.0.0.1:9{path}"


def test_the_sdks_variables_move_the_default_endpoints_only():
    moved = dict.fromkeys(("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), "http://127.0.0.1:9/x/")

    pool = resolve_pool("anthropic:a, openai:a, gemini:models/a, openai:b@http://127.0.0.1:9/y", "", KEYS | moved)

    paths = [provider.base_url.removeprefix("http://127.0.0.1:9") for provider in pool.providers]
    assert paths == ["/x/v1", "/x", "/x/v1", "/y/v1"]
    assert names(pool)[2] == "gemini:a"


def test_a_compatible_provider_gets_only_the_key_that_it_names():
    assert only("compatible:a@http://127.0.0.1:9").key == ""
    assert only("compatible:a@http://127.0.0.1:9#OPENAI_API_KEY").key == "for-openai"


@pytest.mark.parametrize("named", ["#GATEWAY_KEY", " # GATEWAY_KEY", "#GATEWAY_KEY # NOTE"])
def test_a_named_key_that_is_missing_never_falls_back_to_the_vendors(named):
    pool = resolve_pool(f"openai:a@http://127.0.0.1:9{named}", "", KEYS)

    assert pool.providers == ()
    assert pool.unavailable["openai:a"].startswith("GATEWAY_KEY is not set; ")


@pytest.mark.parametrize("pasted", [" abc-def\n", "abc-\r\n  def", '"abc-def"', "\ufeffabc-def\u00a0"])
def test_a_key_works_as_it_was_pasted(pasted):
    assert only("openai:a", {"OPENAI_API_KEY": pasted}).key == "abc-def"


def test_a_model_without_a_usable_key_is_unavailable_with_the_cure():
    pool = resolve_pool("anthropic:a, openai:b, gemini:c", "", {"OPENAI_API_KEY": "key", "GEMINI_API_KEY": "abc…"})

    assert (names(pool), pool.configured) == (["openai:b"], ("anthropic:a", "openai:b", "gemini:c"))
    assert "ANTHROPIC_API_KEY is not set" in pool.unavailable["anthropic:a"]
    assert "anthropic_api_key" in pool.unavailable["anthropic:a"]
    assert "paste the key again" in pool.unavailable["gemini:c"]


def test_a_model_listed_twice_is_one_provider():
    pool = resolve_pool("openai:a#UNSET, openai:a, OPENAI:A@http://127.0.0.1:9", "", KEYS)

    assert (names(pool), pool.unavailable) == (["openai:a"], {})
    assert "counts as one provider" in pool.notes[0]


def test_providers_names_an_exact_panel_by_alias_name_or_model():
    pool = resolve_pool("anthropic:a, anthropic:b, openai:c, gemini:d", "Codex, anthropic:b, claude, a", KEYS)

    assert (names(pool), pool.exact) == (["openai:c", "anthropic:b", "anthropic:a"], True)
    assert (pool.requested, len(pool.configured)) == (("Codex", "anthropic:b", "claude", "a"), 4)


@pytest.mark.parametrize(("models", "missing"), [("", "openai:gpt-6.2-sol"), ("anthropic:claude-sonnet-5-6", "codex")])
def test_a_panel_is_never_trimmed_in_silence(models, missing):
    pool = resolve_pool(models, "claude,codex", {"ANTHROPIC_API_KEY": "key"})

    assert (names(pool), list(pool.unavailable), pool.notes) == (["anthropic:claude-sonnet-5-6"], [missing], ())


@pytest.mark.parametrize(
    ("models", "providers", "cure"),
    [
        ("gpt-6.2-sol", "", "('gpt-6.2-sol') does not start with a kind"),
        ("openai:a, ollama:qwen", "", "Entry 2 of models ('ollama')"),
        ("openai:", "", "does not name one model"),
        ("openai:a openai:b", "", "commas between entries"),
        ("compatible:qwen", "", "compatible:MODEL@BASE_URL"),
        ("openai:a@localhost:8080", "", "http:// or https://"),
        ("openai:a@gateway.invalid/v1", "", "http:// or https://"),
        ("openai:a@", "", "http:// or https://"),
        ("openai:a@http://", "", "is not a URL"),
        ("openai:a@http://127.0.0.1:port", "", "is not a URL"),
        ("openai:a@http://[::1", "", "is not a URL"),
        (f"openai:a@http://user:{PASTED_KEY}@127.0.0.1:9", "", "user name or password"),
        (f"openai:a#{PASTED_KEY}", "", "name of an environment variable"),
        (PASTED_KEY, "", "does not start with a kind"),
        ("none, openai:a", "", "none beside a model"),
        ("none", "claude", "remove one of the two"),
        ("openai:a", "cladue", "name one of openai:a"),
        ("", PASTED_KEY, "is not in the pool"),
        ("", "compatible:a@http://127.0.0.1:9", "is not in the pool"),
    ],
)
def test_a_mistake_gets_one_line_with_its_cure_and_no_key(models, providers, cure):
    with pytest.raises(UsageError) as raised:
        resolve_pool(models, providers, KEYS)

    assert cure in str(raised.value)
    assert PASTED_KEY not in str(raised.value)


def test_a_bad_endpoint_variable_is_named():
    with pytest.raises(UsageError, match="OPENAI_BASE_URL is not a URL"):
        resolve_pool("", "", KEYS | {"OPENAI_BASE_URL": "localhost:8080"})


PIECES = ["openai:", "compatible:", "a", "@", "http://", "#", "KEY", ",", "\n", " ", ":", "/", "[", "\x1b", "none"]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(["", "codex", "a"]))
def test_any_text_gives_distinct_providers_or_one_line(models, providers):
    try:
        pool = resolve_pool(models, providers, KEYS)
    except UsageError as error:
        assert str(error).isprintable()
    else:
        assert len(set(names(pool))) == len(pool.providers)


@pytest.mark.parametrize("tier", ["high", "critical"])
def test_a_lone_keys_stand_by_is_called_only_when_a_seat_falls_empty(buggy, monkeypatch, tier):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"):
        monkeypatch.setenv(name, buggy.models.env[name])

    def asked():
        result = buggy.run("--risk-tier", tier, "--roles", "bug-hunter", pool=[])
        return result["exit"], {call.model for call in buggy.calls("discover")}

    assert asked() == (0, {"claude-sonnet-5-6", "claude-opus-5-6"})
    buggy.script(discover=lambda call: Refusal() if "opus" in call.model else {"findings": []})
    assert asked() == (0, {"claude-sonnet-5-6", "claude-opus-5-6", "claude-sonnet-5-5"})
