"""Signs a request to Bedrock with AWS's own library, which is slow to import. An API key needs none of this."""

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

from reviewer.llm.model import AwsKeys
from reviewer.llm.providers import wire
from reviewer.llm.transport import network_failure


async def signed(request: wire.Request, keys: AwsKeys) -> wire.Request:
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
    result = await asyncio.wrap_future(aws_sign_request(HttpRequest("POST", url.raw_path.decode(), headers), config))
    return replace(request, headers={name.lower(): value for name, value in result.headers})
