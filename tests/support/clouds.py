"""The loopback models, behind the addresses and sign-ins of Bedrock, Vertex, Azure and the two OIDC exchanges."""

import json
import re
from dataclasses import dataclass
from urllib.parse import parse_qs, unquote, urlsplit

from tests.support.keys import noise
from tests.support.models import FakeModels

SECRETS = {
    name: f"fake-{noise(30, seed=name)}"
    for name in (
        "AWS_BEARER_TOKEN_BEDROCK",
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
        "GOOGLE_OAUTH_ACCESS_TOKEN",
        "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
        "ANTHROPIC_FOUNDRY_API_KEY",
        "AZURE_OPENAI_AD_TOKEN",
        "AZURE_OPENAI_API_KEY",
        "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
    )
}
_VERTEX = re.compile(r"/v1/projects/shop/locations/[\w-]+/publishers/(anthropic|google)/models/([^:]+):(\w+)")


def secrets(*names):
    return {name: SECRETS[name] for name in names}


@dataclass
class Received:
    method: str
    target: str
    headers: dict
    content: bytes

    @property
    def body(self):
        return json.loads(self.content)

    @property
    def credentials(self):
        names = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
        return {name: self.headers[name] for name in names if name in self.headers}


class FakeClouds(FakeModels):
    def __init__(self):
        super().__init__()
        self.received = []
        """Every request as it came. `calls` has those to a model, in its vendor's own form."""
        self.job_tokens, self.granted = [], []
        self.expires_in = 600
        self.exchange_faults = []
        """Statuses that the next exchanges get in place of a token."""

    def route(self, name):
        """An entry for `models`, and the environment that it needs."""
        aws = {"AWS_REGION": "eu-west-1", "ANTHROPIC_BEDROCK_BASE_URL": self.url}
        keys = secrets("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
        google = {"GOOGLE_CLOUD_PROJECT": "shop", **secrets("GOOGLE_OAUTH_ACCESS_TOKEN")}
        foundry, azure = {"ANTHROPIC_FOUNDRY_BASE_URL": f"{self.url}/anthropic/"}, {"AZURE_OPENAI_ENDPOINT": self.url}
        job = {"ACTIONS_ID_TOKEN_REQUEST_URL": f"{self.url}/job?api-version=2.0"}
        job |= secrets("ACTIONS_ID_TOKEN_REQUEST_TOKEN")
        anthropic = {"ANTHROPIC_FEDERATION_RULE_ID": "fdrl_1", "ANTHROPIC_ORGANIZATION_ID": "org-1"}
        anthropic |= {"ANTHROPIC_SERVICE_ACCOUNT_ID": "svac_1", "ANTHROPIC_BASE_URL": self.url}
        openai = {"OPENAI_IDENTITY_PROVIDER_ID": "idp_1", "OPENAI_SERVICE_ACCOUNT_ID": "sa_1"}
        return {
            "bedrock key": ("bedrock:eu.anthropic.claude-sonnet-5-6", aws | secrets("AWS_BEARER_TOKEN_BEDROCK")),
            "bedrock signed": ("bedrock:eu.anthropic.claude-sonnet-5-6", aws | keys),
            "vertex claude": ("vertex:claude-sonnet-5-6", google | {"ANTHROPIC_VERTEX_BASE_URL": f"{self.url}/v1"}),
            "vertex gemini": ("vertex:gemini-4-neon", google | {"GOOGLE_VERTEX_BASE_URL": self.url}),
            "azure claude token": ("azure:claude-sonnet-5-6", foundry | secrets("ANTHROPIC_FOUNDRY_AUTH_TOKEN")),
            "azure claude key": ("azure:claude-sonnet-5-6", foundry | secrets("ANTHROPIC_FOUNDRY_API_KEY")),
            "azure openai token": ("azure:gpt-6.2-sol", azure | secrets("AZURE_OPENAI_AD_TOKEN")),
            "azure openai key": ("azure:gpt-6.2-sol", azure | secrets("AZURE_OPENAI_API_KEY")),
            "oidc anthropic": ("anthropic:claude-sonnet-5-6", job | anthropic),
            "oidc openai": ("openai:gpt-6.2-sol", job | openai | {"OPENAI_BASE_URL": f"{self.url}/v1"}),
        }[name]

    def serve(self, method, target, headers, content):
        self.received.append(request := Received(method, target, headers, content))
        url = urlsplit(target)
        if url.path == "/job":
            return self._job_token(request, parse_qs(url.query))
        if url.path.endswith("/oauth/token"):
            return self._exchange(request.body)
        if not request.credentials:
            return 401, {}, b"{}"
        if vertex := _VERTEX.fullmatch(url.path):
            publisher, model, operation = vertex.groups()
            if publisher == "google":
                target = f"/v1/models/{model}:{operation}?{url.query}"
                return super().serve(method, target, headers | {"x-goog-api-key": "passed"}, content)
            body = request.body
            assert "model" not in body
            assert operation == ("streamRawPredict" if body.get("stream") else "rawPredict")
            headers = headers | {"anthropic-version": body.pop("anthropic_version")}
            return super().serve(method, "/v1/messages", headers, json.dumps(body | {"model": unquote(model)}))
        target = re.sub("^/(anthropic|openai)", "", target)
        return super().serve(method, target, {"authorization": "Bearer passed"} | headers, content)

    def _job_token(self, request, query):
        if request.credentials != {"authorization": f"Bearer {SECRETS['ACTIONS_ID_TOKEN_REQUEST_TOKEN']}"}:
            return 403, {}, b"{}"
        assert query["api-version"] == ["2.0"]
        self.job_tokens.append(f"job-{noise(40, seed=len(self.received))}")
        return 200, {}, json.dumps({"value": self.job_tokens[-1]}).encode()

    def _exchange(self, body):
        identity = body.get("assertion") or body["subject_token"]
        uses = sum(identity.encode() in request.content for request in self.received)
        if self.exchange_faults or identity not in self.job_tokens or uses > 1:
            status = self.exchange_faults.pop(0) if self.exchange_faults else 401
            return status, {}, json.dumps({"error": f"bad token {identity}"}).encode()
        self.granted.append(f"granted-{noise(40, seed=len(self.received))}")
        return 200, {}, json.dumps({"access_token": self.granted[-1], "expires_in": self.expires_in}).encode()
