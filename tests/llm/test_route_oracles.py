"""The vendors' own SDKs make the same call on each route, with fake credentials given outright, and must agree."""

import re

import pytest

from reviewer.llm.pool import resolve_pool
from tests.llm.calling import ask
from tests.support.clouds import SECRETS
from tests.support.models import NO_FINDINGS

pytestmark = pytest.mark.slow


@pytest.fixture
def ours(clouds, monkeypatch):
    """Makes our call, and leaves the same variables for the SDK to find."""

    def call(route, entry=None):
        usual, environ = clouds.route(route)
        for name, value in environ.items():
            monkeypatch.setenv(name, value)
        assert ask(resolve_pool(entry or usual, "", environ).providers[0]).text == NO_FINDINGS
        return clouds.calls[0]

    return call


def claude_says(sdk, call):
    with sdk, sdk.messages.stream(**{name: value for name, value in call.body.items() if name != "stream"}) as stream:
        return stream.get_final_text()


def openai_says(sdk, call):
    with sdk:
        return list(sdk.responses.create(**call.body))[-1].response.output_text


def assert_same(ours, theirs, *headers):
    assert (ours.target, ours.body) == (theirs.target, theirs.body)
    assert [ours.headers[name] for name in headers] == [theirs.headers[name] for name in headers]


def test_bedrock_with_an_api_key(clouds, ours):
    """AWS documents Anthropic's plain client for this endpoint."""
    import anthropic

    call, key = ours("bedrock key"), SECRETS["AWS_BEARER_TOKEN_BEDROCK"]
    sdk = anthropic.Anthropic(api_key=key, base_url=f"{clouds.url}/anthropic", max_retries=0)

    assert claude_says(sdk, call) == NO_FINDINGS
    assert_same(*clouds.received, "anthropic-version")
    assert [key in str(request.credentials) for request in clouds.received] == [True, True]


@pytest.mark.parametrize("path", ["", "/a%20b/é?z=1&a=2"])
def test_botocore_arrives_at_the_same_signature(clouds, ours, path):
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    entry, environ = clouds.route("bedrock signed")
    ask(resolve_pool(f"{entry}@{clouds.url}{path}", "", environ).providers[0])
    [sent] = clouds.received
    names, signature = re.search(r"SignedHeaders=(\S+), Signature=(\w+)", sent.headers["authorization"]).groups()

    headers = {name: sent.headers[name] for name in names.split(";")}
    request = AWSRequest("POST", clouds.url + sent.target, headers, sent.content)
    request.context["timestamp"] = sent.headers["x-amz-date"]
    keys = Credentials(*(SECRETS[f"AWS_{name}"] for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN")))
    signer = SigV4Auth(keys, "bedrock", "eu-west-1")

    assert signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request) == signature
    assert {"host", "x-amz-date", "x-amz-security-token"} <= set(headers)


@pytest.mark.parametrize("entry", [None, "vertex:claude-opus-4-5@20251101"])
def test_claude_on_vertex(clouds, ours, entry):
    import anthropic

    call, token = ours("vertex claude", entry), SECRETS["GOOGLE_OAUTH_ACCESS_TOKEN"]
    where = {"base_url": f"{clouds.url}/v1", "region": "global", "project_id": "shop"}

    assert claude_says(anthropic.AnthropicVertex(access_token=token, max_retries=0, **where), call) == NO_FINDINGS
    assert_same(*clouds.received, "authorization")


def test_gemini_on_vertex(clouds, ours):
    from google import genai
    from google.genai import types
    from google.oauth2.credentials import Credentials

    call = ours("vertex gemini")
    config = types.GenerateContentConfig(
        system_instruction=types.Content(parts=[types.Part(text=call.system)]),
        max_output_tokens=call.max_output,
        response_mime_type="application/json",
        response_json_schema=call.schema,
    )
    with genai.Client(
        vertexai=True,
        project="shop",
        location="global",
        credentials=Credentials(SECRETS["GOOGLE_OAUTH_ACCESS_TOKEN"]),
        http_options={"base_url": clouds.url, "api_version": "v1", "retry_options": {"attempts": 1}},
    ) as sdk:
        chunks = sdk.models.generate_content_stream(model=call.model, contents=call.body["contents"], config=config)
        assert "".join(chunk.text or "" for chunk in chunks) == NO_FINDINGS

    assert_same(*clouds.received, "authorization")


@pytest.mark.parametrize("route", ["azure claude token", "azure claude key"])
def test_claude_on_azure(clouds, ours, route):
    import anthropic

    call = ours(route)
    entra = {"azure_ad_token_provider": lambda: SECRETS["ANTHROPIC_FOUNDRY_AUTH_TOKEN"]} if "token" in route else {}
    sdk = anthropic.AnthropicFoundry(base_url=f"{clouds.url}/anthropic/", max_retries=0, **entra)

    assert claude_says(sdk, call) == NO_FINDINGS
    assert_same(*clouds.received, "anthropic-version", "authorization" if entra else "x-api-key")


def test_openai_on_azure(clouds, ours):
    """Microsoft documents OpenAI's plain client for the v1 API."""
    import openai

    call = ours("azure openai token")
    sdk = openai.OpenAI(api_key=SECRETS["AZURE_OPENAI_AD_TOKEN"], base_url=f"{clouds.url}/openai/v1/", max_retries=0)

    assert openai_says(sdk, call) == NO_FINDINGS
    assert_same(*clouds.received)
    assert clouds.received[0].credentials == clouds.received[1].credentials


def same_exchange(clouds, field):
    _, our_exchange, our_call, their_exchange, their_call = clouds.received
    assert (our_exchange.target, our_exchange.body[field]) == (their_exchange.target, clouds.job_tokens[0])
    assert our_exchange.body | {field: "theirs"} == their_exchange.body
    assert_same(our_call, their_call)
    for ours, theirs in ((our_exchange, their_exchange), (our_call, their_call)):
        assert ours.headers.get("anthropic-beta") == theirs.headers.get("anthropic-beta")
        assert list(ours.credentials) == list(theirs.credentials)


def test_the_exchange_with_anthropic(clouds, ours):
    import anthropic

    call = ours("oidc anthropic")
    clouds.job_tokens.append("theirs")
    credentials = anthropic.WorkloadIdentityCredentials(
        identity_token_provider=lambda: "theirs",
        federation_rule_id="fdrl_1",
        organization_id="org-1",
        service_account_id="svac_1",
    )
    sdk = anthropic.Anthropic(credentials=credentials, base_url=clouds.url, max_retries=0)

    assert claude_says(sdk, call) == NO_FINDINGS
    same_exchange(clouds, "assertion")


def test_the_exchange_with_openai(clouds, ours):
    """The client's own exchange cannot be pointed elsewhere, so the class behind it is used."""
    import openai
    from openai.auth._workload import WorkloadIdentityAuth

    call = ours("oidc openai")
    clouds.job_tokens.append("theirs")
    source = {"token_type": "jwt", "get_token": lambda: "theirs"}
    identity = {"identity_provider_id": "idp_1", "service_account_id": "sa_1", "provider": source}
    token = WorkloadIdentityAuth(workload_identity=identity, token_exchange_url=f"{clouds.url}/oauth/token").get_token()

    assert openai_says(openai.OpenAI(api_key=token, base_url=f"{clouds.url}/v1", max_retries=0), call) == NO_FINDINGS
    same_exchange(clouds, "subject_token")
