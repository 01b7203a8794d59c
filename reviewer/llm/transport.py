"""HTTP to a model's endpoint: one request, and its whole reply or its stream of events."""

import asyncio
import json
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Hashable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

import httpx
from httpx_sse import EventSource
from pydantic import ValidationError

from reviewer import __version__
from reviewer.domain.errors import TRUST_ADVICE
from reviewer.domain.tokens import estimate_tokens
from reviewer.llm.dialect import Dialect
from reviewer.llm.failures import Stalled, Transient, Unreachable, disguised_status, failure
from reviewer.llm.model import LOCALHOST_ADVICE, Prompt, Provider, ProviderError, Reply, Tokens
from reviewer.llm.prompts import prompt_tokens
from reviewer.llm.providers.wire import Event, Request, Wire

CONNECT_TIMEOUT = 5.0
MAX_ANSWER_BYTES = 4 * 2**20
MAX_STREAM_BYTES = 64 * 2**20
"""An event wraps each few characters in some hundred bytes."""

_HEARTBEATS = ("ping", "keepalive", "response.in_progress")
_PIECE_KEYS = ("text", "thinking", "delta", "content", "reasoning_content")
_EVENT_STREAM = "text/event-stream"
# Runners drop a connection that is idle for four minutes. macOS calls the first of these TCP_KEEPALIVE.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 30, "TCP_KEEPCNT": 4}

T = TypeVar("T")


class Http:
    """The connections of one session. Their errors are ours: httpx's own can quote a header or the URL."""

    def __init__(self, closing: AsyncExitStack) -> None:
        self._closing = closing
        self._clients: dict[bool, httpx.AsyncClient] = {}
        self._kept: dict[Hashable, Any] = {}

    def kept(self, key: Hashable, make: Callable[[], T]) -> T:
        """What a route keeps for as long as the session lasts, such as a token."""
        if key not in self._kept:
            self._kept[key] = make()
        return cast(T, self._kept[key])

    def client(self, url: str) -> httpx.AsyncClient:
        secure = url.startswith("https:")
        if secure not in self._clients:
            try:
                client = httpx.AsyncClient(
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
            self._closing.push_async_callback(client.aclose)
            self._clients[secure] = client
        return self._clients[secure]


@dataclass(frozen=True)
class Attempt:
    """One try at one call, as a route receives it."""

    provider: Provider
    prompt: Prompt
    """Already fitted to the dialect."""
    dialect: Dialect
    http: Http
    idle_seconds: float
    progressed: Callable[[], None]
    """Tells the client that the model is still writing."""
    pinged: Callable[[], object]
    """Tells it that a stream is alive, as it is for minutes while a model thinks."""

    async def post(self, request: Request, wire: Wire) -> Reply:
        """Sends the request, and reads a stream or a whole body, whichever comes back. Raises ProviderError."""
        if self.provider.key_header:
            request = request.with_key_in(self.provider.key_header, self.provider.key)
        try:
            return wire.read(await self._exchange(request, wire), self.prompt)
        except ValidationError:
            message = f"the reply is not in the {self.provider.kind} protocol; check the provider's kind and base URL"
            raise ProviderError("malformed", message) from None
        except (httpx.HTTPError, httpx.InvalidURL, ssl.SSLError, UnicodeError) as error:
            broken = network_failure(error)
        if isinstance(broken, Unreachable) and self.provider.misses_the_runner:
            raise Unreachable(f"could not connect: {LOCALHOST_ADVICE}")
        raise broken

    async def _exchange(self, request: Request, wire: Wire) -> bytes:
        async with self.http.client(request.url).stream(
            "POST", request.url, headers=request.headers, content=request.content, extensions={"trace": _keep_alive}
        ) as response:
            if response.is_success and _EVENT_STREAM in response.headers.get("content-type", ""):
                body = await self._streamed(response, wire)
            else:
                body = b"".join([piece async for piece in _bounded(response, MAX_ANSWER_BYTES)])
        if status := disguised_status(body) if response.is_success else response.status_code:
            raise failure(self.provider, status, response.headers, body)
        return body

    async def _streamed(self, response: httpx.Response, wire: Wire) -> bytes:
        """The body that the same call would have had unstreamed."""
        events: list[Event] = []
        broken: ProviderError = Transient("the stream ended before the answer was complete; try again later")
        try:
            async for event in self._events(response):
                if event.get("error") or event.get("type") == "error":
                    body = json.dumps(event if event.get("error") else {"error": event}).encode()
                    if not _written(events):
                        return body  # As good as an HTTP error, which costs nothing.
                    raise failure(self.provider, disguised_status(body) or 502, response.headers, body)
                events.append(event)
                if event.get("type") in wire.last_events:
                    break
        except ProviderError as error:
            error.tokens = self._cost_so_far(events, wire)
            raise
        except TimeoutError:
            broken = Stalled(f"the stream was silent for {self.idle_seconds:g} seconds; try again later")
        except (httpx.HTTPError, ssl.SSLError):
            pass  # Whether all of the answer came first is judged below.
        whole, complete = wire.assemble(events)
        body = json.dumps(whole).encode()
        if complete and len(body) <= MAX_ANSWER_BYTES:
            return body
        broken = too_large(MAX_ANSWER_BYTES) if len(body) > MAX_ANSWER_BYTES else broken
        broken.tokens = self._cost_so_far(events, wire)
        raise broken

    def _cost_so_far(self, events: Sequence[Event], wire: Wire) -> Tokens:
        """Of a stream that gave no answer. Most report their usage at the end, so what is missing is estimated."""
        if not events:
            return Tokens()
        reported = Tokens()
        with suppress(ValidationError):
            reported = wire.tokens(json.dumps(wire.assemble(events)[0]).encode())
        # OpenAI repeats each finished part in events of its own.
        pieces = [event for event in events if not str(event.get("type")).endswith(".done")]
        written = min(estimate_tokens(_written(pieces)), self.prompt.max_output_tokens)
        return replace(
            reported, input=reported.input or prompt_tokens(self.prompt), output=max(reported.output, written)
        )

    async def _events(self, response: httpx.Response) -> AsyncIterator[Event]:
        async def pieces() -> AsyncIterator[bytes]:
            source = _bounded(response, MAX_STREAM_BYTES)
            while True:
                async with asyncio.timeout(self.idle_seconds):
                    piece = await anext(source, None)
                if piece is None:
                    return
                self.pinged()
                yield piece

        watched = httpx.Response(200, headers={"content-type": _EVENT_STREAM}, content=pieces())
        async for message in EventSource(watched).aiter_sse():
            if message.data in ("", "[DONE]"):
                continue
            event = _object(message.data)
            if event.get("type") not in _HEARTBEATS:
                self.progressed()
                yield event


def _written(value: object) -> str:
    """The text and thinking in a stream's events, under the keys that the four protocols use for new pieces."""
    if isinstance(value, dict):
        return "".join(
            inner if isinstance(inner, str) and key in _PIECE_KEYS else _written(inner) for key, inner in value.items()
        )
    return "".join(map(_written, value)) if isinstance(value, list) else ""


def _object(data: str) -> Event:
    """A stream's event.

    One that cannot be read fails the attempt, since skipping it would drop a part of the answer.
    """
    with suppress(ValueError, RecursionError):
        if isinstance(event := json.loads(data), dict):
            return event
    raise Transient("the stream held an event that is not JSON; try again later")


async def _bounded(response: httpx.Response, limit: int) -> AsyncIterator[bytes]:
    size = 0
    async for piece in response.aiter_bytes():
        if (size := size + len(piece)) > limit:
            raise too_large(limit)
        yield piece


def too_large(limit: int) -> ProviderError:
    return ProviderError("malformed", f"the reply is larger than the limit of {limit >> 20} MiB")


async def _keep_alive(step: str, details: Mapping[str, Any]) -> None:
    """Turns TCP keep-alive on, through httpx's trace: a transport of our own would switch off its proxy settings."""
    if step.endswith(".connect_tcp.complete"):
        connection = details["return_value"].get_extra_info("socket")
        with suppress(OSError):
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name, value in _KEEP_ALIVE.items():
                if hasattr(socket, name):
                    connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def network_failure(error: Exception) -> ProviderError:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return ProviderError("rejected", f"the endpoint's certificate is not trusted; {TRUST_ADVICE}")
    if isinstance(error, httpx.InvalidURL | UnicodeError):
        return ProviderError("rejected", "the base URL is not valid; check its host name")
    if isinstance(error, httpx.ConnectTimeout):
        return Transient("could not connect in time; check the base URL and any firewall, or try again later")
    if isinstance(error, httpx.ConnectError | httpx.ProxyError):
        return Unreachable("could not connect; check the base URL and that the server is running")
    return Transient("the connection broke before the answer was complete; try again later")
