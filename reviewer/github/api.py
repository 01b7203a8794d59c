"""Requests to GitHub: paging, retries that cannot double a write, and rate limits."""

import ssl
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import httpx
from pydantic import TypeAdapter, ValidationError

from reviewer import __version__
from reviewer.domain.errors import ReviewerError
from reviewer.github.clock import Clock
from reviewer.github.payloads import Complaint, GraphReply

T = TypeVar("T")

PAUSES = (0.25, 1.0, 3.0)
"""Seconds before each further attempt."""
PATIENCE = 150.0
"""Seconds that one run may spend waiting for rate limits."""
TIMEOUT = 20.0
MAX_PAGES = 100


class GitHubError(ReviewerError):
    """A request got no usable answer."""


class Refused(GitHubError):
    """GitHub turned the request down, so it took no effect and repeating it would not help."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def forbidden(self) -> bool:
        # GitHub answers 404 for what a token may not know of.
        return self.status in (403, 404)


class Uncertain(GitHubError):
    """The request may or may not have taken effect."""


def is_token(text: str) -> bool:
    """Whether it can stand in a header at all."""
    return bool(text) and text.isascii() and text.isprintable()


class Api:
    def __init__(self, url: str, graphql_url: str, token: str, clock: Clock) -> None:
        self._url, self._graphql_url, self._clock = url.rstrip("/"), graphql_url, clock
        self._pauses: tuple[float, ...] = PAUSES
        self._patience = PATIENCE
        self._http = httpx.Client(
            headers={
                "Authorization": f"token {token}",
                "Accept": "application/vnd.github+json",
                "User-Agent": f"quorum-review/{__version__}",
            },
            timeout=TIMEOUT,
            # Loading the certificates is slow, so it is done only where they are used.
            verify="https:" in url + graphql_url or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        )

    def hurry(self) -> None:
        """The runner kills a cancelled step within seconds, so from now on nothing is waited for."""
        self._pauses, self._patience = PAUSES[:1], 2.0
        self._http.timeout = httpx.Timeout(min(TIMEOUT, 3))

    def get(self, path: str, shape: type[T], **query: str | int) -> T:
        return self._persist(lambda: self._send("GET", path, shape, query=query))[0]

    def pages(self, path: str, shape: type[T], **query: str | int) -> list[T]:
        return [item for page in self.paged(path, shape, **query) for item in page]

    def paged(self, path: str, shape: type[T], **query: str | int) -> Iterator[list[T]]:
        """Each page is asked for only when it is wanted."""
        listing: Any = list[shape]  # type: ignore[valid-type]
        query = {**query, "per_page": 100}
        for page in range(1, MAX_PAGES + 1):
            query["page"] = page
            found, headers = self._persist(lambda: self._send("GET", path, listing, query=query))
            yield found
            if 'rel="next"' not in headers.get("link", ""):
                return
        raise GitHubError(f"GitHub lists over {MAX_PAGES} pages at {path}; open a new pull request")

    def write(self, method: str, path: str, body: object, shape: type[T]) -> T:
        """A write that does no harm when it arrives twice."""
        return self._persist(lambda: self._send(method, path, shape, body))[0]

    def delete(self, path: str) -> None:
        try:
            self._persist(lambda: self._send("DELETE", path, object))
        except Refused as refusal:
            if refusal.status != 404:
                raise

    def create(self, path: str, body: object, shape: type[T], arrived: Callable[[], bool]) -> T | None:
        """A POST that is repeated only once `arrived` has looked for it. None if just its reply was lost."""
        for pause in self._pauses:
            try:
                return self._send("POST", path, shape, body)[0]
            except Uncertain:
                self._clock.sleep(pause)
                if arrived():
                    return None
        return self._send("POST", path, shape, body)[0]

    def graphql(self, query: str, shape: type[T], **variables: object) -> T:
        reply = self.write("POST", self._graphql_url, {"query": query, "variables": variables}, GraphReply)
        if reply.errors:
            message = f"GitHub's GraphQL API answered: {reply.errors[0].message}"
            raise Refused(403, message) if reply.errors[0].type == "FORBIDDEN" else GitHubError(message)
        try:
            return TypeAdapter(shape).validate_python(reply.data)
        except ValidationError:
            raise GitHubError("GitHub's GraphQL API gave an answer that cannot be read") from None

    def _persist(self, attempt: Callable[[], T]) -> T:
        for pause in self._pauses:
            try:
                return attempt()
            except Uncertain:
                self._clock.sleep(pause)
        return attempt()

    def _send(
        self, method: str, path: str, shape: type[T], body: object = None, query: Mapping[str, Any] = {}
    ) -> tuple[T, dict[str, str]]:
        request, url = f"{method} {path}", self._url + path if path.startswith("/") else path
        while True:
            try:
                reply = self._http.request(method, url, params=query or None, json=body)
            except (httpx.HTTPError, httpx.InvalidURL, ssl.SSLError):
                raise Uncertain(f"GitHub did not answer {request}; run the job again") from None
            status, headers, text = reply.status_code, dict(reply.headers), reply.text
            wait = self._rate_limit(status, headers, text)
            if wait is None:
                break
            if wait > self._patience:
                raise GitHubError("GitHub's rate limit is used up; run the job again once it has reset")
            self._patience -= wait
            self._clock.sleep(wait)
        if status >= 500 or status == 408:
            raise Uncertain(f"GitHub answered {status} to {request}; run the job again")
        if status >= 300:
            cure = "check github_token and the job's permissions"
            raise Refused(status, f"GitHub refused {request} ({status} {Complaint.of(text)}); {cure}")
        try:
            return TypeAdapter(shape).validate_json("{}" if status == 204 else text), headers
        except ValidationError:
            raise Uncertain(f"GitHub's answer to {request} cannot be read; run the job again") from None

    def _rate_limit(self, status: int, headers: Mapping[str, str], text: str) -> float | None:
        """The seconds to wait, if the answer is a rate limit."""
        if status not in (403, 429):
            return None
        after, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
        if after.isdecimal():
            return max(1.0, float(after))
        if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            return max(0.0, float(reset) - self._clock.now().timestamp()) + 1
        return 60.0 if status == 429 or "rate limit" in text.lower() else None
