"""HTTP to a model's endpoint: one request, and its whole reply or its stream of events."""

import asyncio
import json
import os
import re
import socket
import ssl
from codecs import BOM_UTF8
from collections.abc import AsyncIterator, Callable, Hashable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

import certifi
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
from reviewer.network import proxy_for, tls_context

CONNECT_TIMEOUT = 5.0
MAX_ANSWER_BYTES = 4 * 2**20
MAX_STREAM_BYTES = 64 * 2**20
"""An event wraps each few characters in some hundred bytes."""

_HEARTBEATS = ("ping", "keepalive", "response.in_progress")
_PIECE_KEYS = ("text", "thinking", "delta", "content", "reasoning_content")
_EVENT_STREAM = "text/event-stream"
_STREAM_START = re.compile(rb"\s*(data|event|id|retry|):")
# Runners drop a connection that is idle for four minutes. macOS calls the first of these TCP_KEEPALIVE.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 30, "TCP_KEEPCNT": 4}

T = TypeVar("T")


class Http:
    """The connections of one session. No error of httpx's is passed on, as it can quote a header or the URL."""

    def __init__(self, closing: AsyncExitStack) -> None:
        self._closing = closing
        self._clients: dict[tuple[bool, str | None], httpx.AsyncClient] = {}
        self._shared: dict[Hashable, Any] = {}

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """A value that all the session's calls share, such as a token. It is made on first use."""
        if key not in self._shared:
            self._shared[key] = make()
        return cast(T, self._shared[key])

    def client(self, url: str) -> httpx.AsyncClient:
        try:
            route = url.startswith("https:"), proxy_for(url)
            if route not in self._clients:
                self._clients[route] = _client(*route)
                self._closing.push_async_callback(self._clients[route].aclose)
        except (OSError, ValueError, ImportError, httpx.InvalidURL):
            message = "the network settings are unusable; check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE"
            raise ProviderError("rejected", message) from None
        return self._clients[route]


def _client(secure: bool, proxy: str | None) -> httpx.AsyncClient:
    tls = tls_context()
    if secure:  # Loading the trusted roots is slow.
        file, directory = os.environ.get("SSL_CERT_FILE") or None, os.environ.get("SSL_CERT_DIR") or None
        tls.load_verify_locations(file or (None if directory else certifi.where()), directory)
    return httpx.AsyncClient(
        verify=tls,
        proxy=proxy,
        trust_env=False,
        headers={"content-type": "application/json", "user-agent": f"quorum-review/{__version__}"},
        timeout=httpx.Timeout(None, connect=CONNECT_TIMEOUT),
        # A handshake is nothing beside an answer, and a connection that went stale would cost an attempt.
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
        follow_redirects=False,
    )


@dataclass(frozen=True)
class Attempt:
    """One try at one call, as a module of `providers` receives it."""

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
            body = await self._body(response, wire)
        if status := disguised_status(body) if response.is_success else response.status_code:
            raise failure(self.provider, status, response.headers, body)
        return body

    async def _body(self, response: httpx.Response, wire: Wire) -> bytes:
        """The reply as one body. Its first bytes say whether it is a stream, since gateways mislabel it both ways."""
        labelled = _EVENT_STREAM in response.headers.get("content-type", "")
        asked_for_stream = self.dialect.stream and not self.dialect.chat
        pieces, start = self._pieces(response, watched=response.is_success and (labelled or asked_for_stream)), b""
        async for piece in pieces:
            start += piece
            if len(start.lstrip()) >= len(BOM_UTF8 + b"event:") or len(start) > MAX_ANSWER_BYTES:
                break
        start = start.removeprefix(BOM_UTF8)
        is_json = start.lstrip().startswith((b"{", b"["))
        if response.is_success and not is_json and (labelled or _STREAM_START.match(start)):
            return await self._streamed(self._events(start, pieces), response.headers, wire)
        body = bytearray(start)
        while len(body) <= MAX_ANSWER_BYTES:
            if (more := await anext(pieces, None)) is None:
                return bytes(body)
            body += more
        raise too_large(MAX_ANSWER_BYTES)

    async def _pieces(self, response: httpx.Response, *, watched: bool) -> AsyncIterator[bytes]:
        """The reply's bytes as they come. A `watched` reply is a stream, which must not fall silent."""
        source, size = response.aiter_bytes(), 0
        while True:
            try:
                async with asyncio.timeout(self.idle_seconds if watched else None):
                    piece = await anext(source, None)
            except TimeoutError:
                raise Stalled(f"the stream was silent for {self.idle_seconds:g} seconds; try again later") from None
            if piece is None:
                return
            if (size := size + len(piece)) > MAX_STREAM_BYTES:
                raise too_large(MAX_STREAM_BYTES)
            if watched:
                self.pinged()
            yield piece

    async def _streamed(self, stream: AsyncIterator[Event], headers: Mapping[str, str], wire: Wire) -> bytes:
        """The body that the same call would have had unstreamed."""
        events: list[Event] = []
        broken: ProviderError = Transient("the stream ended before the answer was complete; try again later")
        try:
            async for event in stream:
                if event.get("error") or event.get("type") == "error":
                    body = json.dumps(event if event.get("error") else {"error": event}).encode()
                    if not _written(events):
                        return body  # As good as an HTTP error, which costs nothing.
                    raise failure(self.provider, disguised_status(body) or 502, headers, body)
                events.append(event)
                if event.get("type") in wire.last_events:
                    break
        except Transient as error:
            broken = error  # Whether all of the answer came first is judged below.
        except ProviderError as error:
            error.tokens = self._cost_so_far(events, wire)
            raise
        except (httpx.HTTPError, ssl.SSLError):
            pass
        whole, complete = wire.assemble(events)
        body = json.dumps(whole).encode()
        if complete and len(body) <= MAX_ANSWER_BYTES:
            return body
        broken = too_large(MAX_ANSWER_BYTES) if len(body) > MAX_ANSWER_BYTES else broken
        broken.tokens = self._cost_so_far(events, wire)
        raise broken

    def _cost_so_far(self, events: Sequence[Event], wire: Wire) -> Tokens:
        """The tokens of a stream that gave no answer. Most report usage at the end, so what is missing is estimated."""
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

    async def _events(self, start: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[Event]:
        async def pieces() -> AsyncIterator[bytes]:
            yield start
            async for piece in rest:
                yield piece
            yield b"\n\n"  # A last event may lack its blank line. One that was cut short is no JSON.

        relabelled = httpx.Response(200, headers={"content-type": _EVENT_STREAM}, content=pieces())
        async for message in EventSource(relabelled).aiter_sse():
            if message.data in ("", "[DONE]") or message.event in _HEARTBEATS:
                continue
            # Some gateways give an event's type only as its name.
            event = {"type": message.event} | _object(message.data)
            if event["type"] not in _HEARTBEATS:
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


def too_large(limit: int) -> ProviderError:
    return ProviderError("malformed", f"the reply is larger than the limit of {limit >> 20} MiB")


async def _keep_alive(step: str, details: Mapping[str, Any]) -> None:
    """Turns TCP keep-alive on, through httpx's trace, which also reaches the connection to a proxy."""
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
