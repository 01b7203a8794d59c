"""The one place where a model is called: connections, retries and limits."""

import asyncio
import json
import math
import random
import ssl
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

import httpx
from pydantic import ValidationError

from reviewer import __version__
from reviewer.llm.failures import CapRefused, Throttled, Transient, disguised_status, failure
from reviewer.llm.model import Kind, Models, Prompt, Provider, ProviderError, Reply
from reviewer.llm.providers import anthropic, compatible, gemini, openai
from reviewer.llm.providers.wire import Adapter, Request
from reviewer.llm.throttle import MAX_WAIT, Throttle, backoff

ANSWER_TIMEOUT = 300.0
CONNECT_TIMEOUT = 5.0
MAX_ANSWER_BYTES = 4 * 2**20
MAX_ATTEMPTS = 4
MAX_THROTTLED_ATTEMPTS = 12

ADAPTERS: dict[Kind, Adapter] = {"anthropic": anthropic, "openai": openai, "gemini": gemini, "compatible": compatible}


@asynccontextmanager
async def connect(timeout: float = ANSWER_TIMEOUT) -> AsyncIterator[Models]:
    """`timeout` is how many seconds a provider may go without finishing any answer."""
    async with AsyncExitStack() as closing:
        yield _Client(closing, timeout)


@dataclass
class _Lane:
    """What the calls to one provider share."""

    throttle: Throttle = field(default_factory=Throttle)
    accepted_variant: int = 0
    answered_at: float = -math.inf

    @asynccontextmanager
    async def patience(self, seconds: float) -> AsyncIterator[None]:
        """Counts from the provider's last answer to any call: a local server works through them one at a time."""
        loop = asyncio.get_running_loop()
        alarm: asyncio.TimerHandle

        def check() -> None:
            nonlocal alarm
            if loop.time() < self.answered_at + seconds:
                alarm = loop.call_at(self.answered_at + seconds, check)
            else:
                clock.reschedule(loop.time())

        async with asyncio.timeout(None) as clock:
            alarm = loop.call_later(seconds, check)
            try:
                yield
            finally:
                alarm.cancel()
        self.answered_at = loop.time()


class _Client:
    def __init__(self, closing: AsyncExitStack, timeout: float) -> None:
        self._closing = closing
        self._timeout = timeout
        self._sessions: dict[bool, httpx.AsyncClient] = {}
        self._lanes: defaultdict[Provider, _Lane] = defaultdict(_Lane)

    async def complete(self, provider: Provider, prompt: Prompt) -> Reply:
        adapter = ADAPTERS[provider.kind]
        body = await self._negotiate(provider, adapter.request(provider, prompt))
        try:
            return adapter.read(body, prompt)
        except ValidationError:
            message = f"the reply is not in the {provider.kind} protocol; check the provider's kind and base URL"
            raise ProviderError("malformed", message) from None

    async def _negotiate(self, provider: Provider, request: Request) -> bytes:
        lane = self._lanes[provider]
        variants = compatible.cap_variants(request) if provider.kind == "compatible" else [request]
        for index in range(lane.accepted_variant, len(variants)):
            try:
                body = await self._retry(provider, variants[index])
            except CapRefused as error:
                refusal = error
            else:
                lane.accepted_variant = index
                return body
        raise refusal

    async def _retry(self, provider: Provider, request: Request) -> bytes:
        lane = self._lanes[provider]
        refusals = 0
        pauses: list[float] = []
        while True:
            try:
                async with lane.patience(self._timeout), lane.throttle.slot():
                    return await self._post(provider, request)
            except TimeoutError:
                # Not tried again: the model may have run, and the time is better spent on a stand-by.
                raise ProviderError("unavailable", f"no answer within {self._timeout:g} seconds") from None
            except Throttled:
                # No pause here, as the throttle now holds back every call, this one included.
                refusals += 1
                if lane.throttle.exhausted or refusals == MAX_THROTTLED_ATTEMPTS:
                    raise
            except Transient as error:
                pauses.append(error.wait or backoff(len(pauses) + 1) * random.uniform(0.75, 1))
                if len(pauses) == MAX_ATTEMPTS or sum(pauses) > MAX_WAIT:
                    raise
                await asyncio.sleep(pauses[-1])

    async def _post(self, provider: Provider, request: Request) -> bytes:
        content = json.dumps(request.body, ensure_ascii=False).encode(errors="replace")
        session = self._session(secure=request.url.startswith("https:"))
        try:
            async with session.stream("POST", request.url, headers=request.headers, content=content) as response:
                body = await _bounded(response)
        except (httpx.HTTPError, httpx.InvalidURL, ssl.SSLError, UnicodeError) as error:
            # httpx's own messages can quote a header or the URL.
            raise _broken(error) from None
        if status := disguised_status(body) if response.is_success else response.status_code:
            raise failure(provider, status, response.headers, body)
        return body

    def _session(self, *, secure: bool) -> httpx.AsyncClient:
        if secure not in self._sessions:
            try:
                session = httpx.AsyncClient(
                    # Loading the trusted roots is slow, so plain HTTP gets a context that trusts nobody.
                    verify=True if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                    headers={"content-type": "application/json", "user-agent": f"quorum-review/{__version__}"},
                    timeout=httpx.Timeout(None, connect=CONNECT_TIMEOUT),
                    # A handshake is nothing beside an answer, and a connection that went stale would cost an attempt.
                    limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
                    follow_redirects=False,
                )
            except (OSError, ValueError, ImportError, httpx.InvalidURL):
                message = "the network settings are unusable; check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE"
                raise ProviderError("rejected", message) from None
            self._closing.push_async_callback(session.aclose)
            self._sessions[secure] = session
        return self._sessions[secure]


async def _bounded(response: httpx.Response) -> bytes:
    body = bytearray()
    async for piece in response.aiter_bytes():
        body += piece
        if len(body) > MAX_ANSWER_BYTES:
            raise ProviderError("malformed", f"the reply is larger than the limit of {MAX_ANSWER_BYTES >> 20} MiB")
    return bytes(body)


def _broken(error: Exception) -> ProviderError:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return ProviderError("rejected", "the endpoint's certificate is not trusted; name its CA in SSL_CERT_FILE")
    if isinstance(error, httpx.InvalidURL | UnicodeError):
        return ProviderError("rejected", "the base URL is not valid; check its host name")
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
        return Transient("could not connect; check the base URL and that the server is running")
    return Transient("the connection broke before the answer was complete; try again later")
