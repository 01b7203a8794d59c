"""What an HTTP error from a model's endpoint means: try again, send less, or give up.

Messages are our own words. A server's can echo part of the key, and carry request ids that differ on every run.
"""

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz

from pydantic import ValidationError

from reviewer.domain.values import Value
from reviewer.llm.model import Provider, ProviderError

_READ = 8192
"""How much of an error's body is looked at."""

_OVERFLOW = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input) is too long|too many (input )?tokens"
    r"|request[ _]too[ _]large|exceeds the maximum number of tokens|maximum model length"
)
_OUTPUT_CAP = re.compile(r"max_(completion_|new_)?tokens|in the (completion|output)|output tokens")
_FILTERED = re.compile(r"content_filter|content_policy|cyber_policy|invalid_prompt")
_SPEND_CAP = re.compile(r"spend|usage limit|credit balance|billing")
_BAD_KEY = re.compile(r"api[ _]key[ _](not valid|invalid|expired)")
_NUMBER = r"\d{1,12}(?:\.\d{1,9})?"

_NO_CREDIT = "the account is out of credit or over its spending cap; check its billing"
_WRONG_KEY = "the API key was not accepted; check that it is current and belongs to this endpoint"
_PERMANENT = {
    401: _WRONG_KEY,
    402: _NO_CREDIT,
    403: "access was denied; check that the API key may use this model",
    404: "no such model or endpoint; check the model's name and the base URL",
}


class Transient(ProviderError):
    """Worth another attempt, after `wait` seconds where the server named a time."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__("unavailable", message)
        self.wait = wait


class Throttled(Transient):
    """A rate limit, which holds for every call to the provider."""


class CapRefused(ProviderError):
    """The server objects to the output cap's name or size, so the same prompt may pass under another."""


class _Detail(Value):
    message: str = ""
    code: int | str | None = None


class _Envelope(Value):
    error: _Detail | str | None = None
    message: str = ""


def failure(provider: Provider, status: int, headers: Mapping[str, str], body: bytes) -> ProviderError:
    said = body[:_READ].decode(errors="replace").lower()
    wait = _retry_after(headers, said)
    http = f"HTTP {status}"
    if 300 <= status < 400:
        return ProviderError("rejected", f"{http}: redirects are not followed; give the final URL as the base URL")
    if status in _PERMANENT:
        return ProviderError("rejected", f"{http}: {_PERMANENT[status]}")
    if _BAD_KEY.search(said):
        return ProviderError("rejected", f"{http}: {_WRONG_KEY}")
    capped = provider.kind == "anthropic" and status in (400, 429) and wait is None and _SPEND_CAP.search(said)
    if capped or "insufficient_quota" in said:
        return ProviderError("rejected", f"{http}: {_NO_CREDIT}")
    if status == 429 and "request too large" not in said:
        return Throttled(f"{http}: rate limited; try again later or raise the account's limits", wait)
    error = CapRefused if status in (400, 422) and _OUTPUT_CAP.search(said) else ProviderError
    if status == 413 or _OVERFLOW.search(said):
        return error("overflow", f"{http}: the prompt is too large for the model")
    if _FILTERED.search(said):
        return ProviderError("refused", f"{http}: the endpoint's content filter refused the prompt")
    if status in (408, 409) or (status >= 500 and status != 501):
        return Transient(f"{http}: the service is failing or overloaded; try again later", wait)
    return error("rejected", f"{http}: the request was refused: {_complaint(body, provider.key) or 'no reason given'}")


def disguised_status(body: bytes) -> int | None:
    """The real status of an error that came as HTTP 200, as it does once a gateway has begun to answer."""
    error = _envelope(body).error
    if not error:
        return None
    return error.code if isinstance(error, _Detail) and isinstance(error.code, int) and error.code >= 400 else 502


def _envelope(body: bytes) -> _Envelope:
    try:
        return _Envelope.model_validate_json(body)
    except ValidationError:
        return _Envelope()


def _complaint(body: bytes, key: str) -> str:
    """The server's own words, for an error that we have none for, without anything like a key or an id."""
    envelope = _envelope(body)
    message = envelope.error.message if isinstance(envelope.error, _Detail) else envelope.error or envelope.message
    words = (message.replace(key, "…") if key else message)[:_READ].split()
    kept = (word if word.isprintable() and not _is_opaque(word) else "…" for word in words)
    return " ".join(kept)[:200]


def _is_opaque(word: str) -> bool:
    return "**" in word or (len(word) >= 16 and any(character.isdigit() for character in word))


def _retry_after(headers: Mapping[str, str], said: str) -> float | None:
    if re.fullmatch(_NUMBER, milliseconds := headers.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    if re.fullmatch(_NUMBER, after := headers.get("retry-after", "")):
        return float(after)
    if (moment := _timestamp(after)) is not None:
        # Against the server's own clock where it shows one, as ours may be off.
        return max(0.0, moment - (_timestamp(headers.get("date", "")) or time.time()))
    # Gemini names the time in the body.
    delay = re.search(rf'"retrydelay": ?"({_NUMBER})s"', said)
    return float(delay[1]) if delay else None


def _timestamp(http_date: str) -> float | None:
    try:
        parsed = parsedate_tz(http_date)
        return mktime_tz(parsed) if parsed else None
    except (ValueError, OverflowError):
        return None
