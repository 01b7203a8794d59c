"""How each of PyGithub's requests is sent: rate limits, repeats that cannot double a write, and errors."""

import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from github import Auth, GithubException
from github.Requester import Requester

from reviewer import __version__
from reviewer.domain.errors import TRUST_ADVICE, ReviewerError
from reviewer.github.clock import Clock
from reviewer.github.payloads import ErrorReply, GraphQlReply

T = TypeVar("T")
log = logging.getLogger(__name__)

PAUSES = (0.25, 1.0, 3.0)
"""Seconds before each further attempt."""
RATE_LIMIT_WAIT = 150.0
"""Seconds that one run may spend waiting for rate limits."""
TIMEOUT = 20
PAGE_SIZE = 100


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


class WrongShape(Uncertain):
    """The answer is JSON, but not what the endpoint documents."""


def is_token(text: str) -> bool:
    """Whether it can stand in a header at all."""
    return bool(text) and text.isascii() and text.isprintable()


class Api(Requester):
    """PyGithub's requester without its pauses, its repeats of POSTs, or its eager loading of objects."""

    def __init__(self, url: str, graphql_url: str, token: str, clock: Clock) -> None:
        if not url.startswith(("https://", "http://")):
            raise GitHubError("GITHUB_API_URL is not an http or https address; leave it as the runner sets it")
        self._url, self._graphql_url, self._token, self._clock = url, graphql_url, token, clock
        self._pauses: tuple[float, ...] = PAUSES
        self._wait_left = RATE_LIMIT_WAIT
        self._latest = ""
        """The request that messages name."""
        self._configure(TIMEOUT)

    def _configure(self, timeout: int) -> None:
        super().__init__(
            auth=Auth.Token(self._token),
            base_url=self._url,
            timeout=timeout,
            user_agent=f"quorum-review/{__version__}",
            per_page=PAGE_SIZE,
            # The same private authorities as for the models. Left to itself, requests reads neither variable.
            verify=os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR") or True,
            retry=None,
            pool_size=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
            lazy=True,
        )

    @property
    def graphql_url(self) -> str:
        return self._graphql_url

    def hurry(self) -> None:
        """Shortens all later waits, since the runner kills a cancelled step within seconds."""
        self._pauses, self._wait_left = PAUSES[:1], 2.0
        self.close()
        self._configure(min(TIMEOUT, 3))

    def requestJsonAndCheck(
        self,
        verb: str,
        url: str,
        parameters: dict[str, Any] | None = None,
        headers: dict[str, str] | None = None,
        input: Any | None = None,
        follow_302_redirect: bool = False,
    ) -> tuple[dict[str, Any], Any]:
        """Every object and page of PyGithub's comes through here. Only a POST does harm when it arrives twice."""

        def send() -> tuple[dict[str, Any], Any]:
            return self._send(verb, url, parameters, headers, input)

        return send() if verb == "POST" else self._repeat(send, on=Uncertain)

    def call(self, request: Callable[[], T]) -> T:
        """Runs PyGithub calls that are safe to repeat, and the reading of their answer."""
        return self._repeat(lambda: self.once(request), on=WrongShape)

    def once(self, request: Callable[[], T]) -> T:
        with self.reading():
            return request()

    def create(self, post: Callable[[], T], arrived: Callable[[], bool]) -> T | None:
        """Sends a POST, and again only once `arrived` has looked for it. None if just its reply was lost."""
        for pause in self._pauses:
            try:
                return self.once(post)
            except Uncertain:
                self._clock.sleep(pause)
                if arrived():
                    return None
        return self.once(post)

    def graphql(self, document: str, read: Callable[[Any], T], **variables: object) -> T:
        """Sends a query, or a mutation that is safe to repeat. `read` is given its data."""

        def ask() -> T:
            try:
                return read(self.graphql_query(document, variables)[1]["data"])
            except GithubException as failure:
                error = GraphQlReply.model_validate(failure.data).errors[0]
            message = f"GitHub's GraphQL API answered: {error.message}"
            raise Refused(403, message) if error.type == "FORBIDDEN" else GitHubError(message)

        return self._repeat(lambda: self.once(ask), on=Uncertain)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turns what PyGithub or pydantic raises on an unexpected answer into WrongShape."""
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise WrongShape(f"GitHub's answer to {self._latest} cannot be read; run the job again") from error

    def _repeat(self, attempt: Callable[[], T], on: type[Uncertain]) -> T:
        for pause in self._pauses:
            try:
                return attempt()
            except on:
                self._clock.sleep(pause)
        return attempt()

    def _send(
        self, verb: str, url: str, query: dict[str, Any] | None, extra: dict[str, str] | None, body: object
    ) -> tuple[dict[str, Any], Any]:
        request = self._latest = f"{verb} {url.removeprefix(self._url).partition('?')[0]}"
        while True:
            try:
                # With no connection named, the request goes to the API's own host, wherever a link points.
                status, headers, text = self.requestJson(verb, url, query, dict(extra or {}), body)
            except OSError as error:
                log.debug("%s: %s", request, error)
                if "CERTIFICATE_VERIFY_FAILED" in str(error):
                    raise GitHubError(f"GitHub's certificate is not trusted; {TRUST_ADVICE}") from None
                raise Uncertain(f"GitHub did not answer {request}; run the job again") from None
            except RuntimeError as error:
                raise Refused(301, f"GitHub redirected {request} elsewhere; check GITHUB_API_URL") from error
            log.debug("%s: %d, %d characters", request, status, len(text))
            wait = self._rate_limit(status, headers, text)
            if wait is None:
                break
            if wait > self._wait_left:
                raise GitHubError("GitHub's rate limit is used up; run the job again once it has reset")
            self._wait_left -= wait
            self._clock.sleep(wait)
        if status >= 500 or status == 408:
            raise Uncertain(f"GitHub answered {status} to {request}; run the job again")
        if status >= 300:
            cure = "check github_token and the job's permissions"
            raise Refused(status, f"GitHub refused {request} ({status} {ErrorReply.of(text)}); {cure}")
        with suppress(ValueError, RecursionError):
            data = {} if status == 204 else json.loads(text)
            # PyGithub would take a blank answer or `{}` for the empty last page of a list.
            if isinstance(data, list) or (isinstance(data, dict) and (data or verb != "GET")):
                return headers, data
        raise Uncertain(f"GitHub's answer to {request} cannot be read; run the job again")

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
