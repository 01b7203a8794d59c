"""Claude on Amazon Bedrock, with each request signed by AWS's own library. With an API key none of this is needed."""

import asyncio
from dataclasses import replace
from hashlib import sha256

import httpx
from awscrt.auth import (
    AwsCredentialsProvider,
    AwsSignatureType,
    AwsSigningAlgorithm,
    AwsSigningConfig,
    aws_sign_request,
)
from awscrt.http import HttpHeaders, HttpRequest

from reviewer.llm.model import AwsKeys, Reply
from reviewer.llm.providers import anthropic, wire
from reviewer.llm.transport import Attempt, network_failure


async def send(attempt: Attempt) -> Reply:
    keys = attempt.provider.login
    assert isinstance(keys, AwsKeys)
    request = anthropic.request(attempt.provider, attempt.prompt, attempt.dialect).without_key()
    return await attempt.post(await _signed(request, keys), anthropic.WIRE)


async def _signed(request: wire.Request, keys: AwsKeys) -> wire.Request:
    try:
        # The host and the path must be signed just as httpx will spell them.
        url = httpx.URL(request.url)
    except (httpx.InvalidURL, UnicodeError) as error:
        raise network_failure(error) from None
    headers = HttpHeaders([("host", url.netloc.decode()), *request.headers.items()])
    config = AwsSigningConfig(
        algorithm=AwsSigningAlgorithm.V4,
        signature_type=AwsSignatureType.HTTP_REQUEST_HEADERS,
        credentials_provider=AwsCredentialsProvider.new_static(keys.key_id, keys.secret, keys.session_token or None),
        region=keys.region,
        service=keys.service,
        signed_body_value=sha256(request.content).hexdigest(),
    )
    signed = await asyncio.wrap_future(aws_sign_request(HttpRequest("POST", url.raw_path.decode(), headers), config))
    return replace(request, headers={name.lower(): value for name, value in signed.headers})
