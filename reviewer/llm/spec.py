"""One entry of `models`, `KIND:MODEL[@BASE_URL][#KEY_ENV]`, and the endpoint and key that it stands for.

An error never quotes a whole entry: a key pasted in the wrong place would land in a public log.
"""

import re
import string
from collections.abc import Mapping
from dataclasses import dataclass
from typing import get_args
from urllib.parse import SplitResult, urlsplit

from reviewer.domain.errors import UsageError
from reviewer.llm.model import Kind, Provider
from reviewer.llm.vendors import VENDORS

KINDS: tuple[Kind, ...] = get_args(Kind)

_PADDING = string.whitespace + "\"'\ufeff\u200b\u00a0"
_URL_START = re.compile(r"@ ?(?=https?://)", re.IGNORECASE)
_MISTYPED_URL = re.compile(r":/|@($|localhost|[\w-]+[.:]\w)")
_VERSION = re.compile(r"/v\d\w*(/|$)")
_OPERATION = re.compile(r"/(chat/completions|messages|responses)$")


@dataclass(frozen=True)
class Spec:
    kind: Kind
    model: str
    url: str = ""
    key_name: str = ""

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.model}"

    @property
    def key_names(self) -> tuple[str, ...]:
        """A vendor's key goes only to that vendor's kind of provider, unless the entry names it."""
        if self.key_name:
            return (self.key_name,)
        return VENDORS[self.kind].key_names if self.kind in VENDORS else ()

    def key(self, environ: Mapping[str, str]) -> str:
        keys = ("".join(unpadded(environ.get(name, "")).split()) for name in self.key_names)
        return next(filter(None, keys), "")

    def obstacle(self, environ: Mapping[str, str]) -> str | None:
        """Why it cannot be called, and the cure."""
        key = self.key(environ)
        if self.key_names and not key:
            name = self.key_names[0]
            place = "in the step's env" if self.key_name else f"as the input {name.lower()}"
            return f"{name} is not set; export it, or in a workflow pass it {place}"
        if not (key.isascii() and key.isprintable()):
            return f"{' or '.join(self.key_names)} holds characters that no key has; paste the key again"
        return None

    def provider(self, environ: Mapping[str, str]) -> Provider:
        return Provider(self.kind, self.model, self._base_url(environ), self.key(environ))

    def _base_url(self, environ: Mapping[str, str]) -> str:
        """Down to the API's version, so that an adapter adds only its operation."""
        if self.url:
            url = _checked(self.url, f"The base URL of {self.name}")
        else:
            vendor = VENDORS[self.kind]
            url = _checked(unpadded(environ.get(vendor.url_name, "")) or vendor.url, vendor.url_name)
        path = _OPERATION.sub("", url.path.rstrip("/"))
        if self.kind == "anthropic":
            path = path.removesuffix("/v1") + "/v1"
        elif self.kind == "gemini":
            if not path.endswith(("/v1beta", "/v1alpha")):
                path = path.removesuffix("/v1") + ("/v1beta" if self.model.endswith("-latest") else "/v1")
        # OpenAI's SDK takes OPENAI_BASE_URL as it stands, and Azure's older deployment URLs have no version.
        elif self.url and not _VERSION.search(path) and "/deployments/" not in path:
            path += "/v1"
        return url._replace(path=path, fragment="").geturl()


def parse_spec(entry: str, position: int, environ: Mapping[str, str]) -> Spec:
    where = f"Entry {position} of models"
    rest, hash_sign, key_name = (part.strip() for part in entry.partition("#"))
    head, *url = _URL_START.split(rest, maxsplit=1)
    typed_kind, _, model = (part.strip() for part in head.partition(":"))
    kind = next((kind for kind in KINDS if kind == typed_kind.lower()), None)
    if kind is None:
        raise UsageError(
            f"{where}{quoted(typed_kind)} does not start with a kind; write KIND:MODEL[@BASE_URL][#KEY_ENV], "
            f"where KIND is one of {', '.join(KINDS)}"
        )
    if not url and (kind == "compatible" or _MISTYPED_URL.search(model)):
        raise UsageError(f"{where} lacks a base URL that starts with http:// or https://; write {kind}:MODEL@BASE_URL")
    if not model or len(model) > 200 or " " in model or not model.isprintable():
        raise UsageError(f"{where} does not name one model; write {kind}:MODEL, with commas between entries")
    if hash_sign and not (re.fullmatch(r"[A-Z_][A-Z0-9_]*", key_name) or key_name in environ):
        raise UsageError(f"{where} must have the name of an environment variable after #, such as #MY_API_KEY")
    return Spec(kind, model.removeprefix("models/") if kind == "gemini" else model, "".join(url), key_name)


def unpadded(text: str) -> str:
    """Without the spaces, quotes and invisible characters that come along when text is pasted."""
    return text.strip(_PADDING)


def quoted(word: str) -> str:
    """The word in brackets, for a message, unless it is long enough to be a key."""
    return f" ({word!r})" if len(word) < 32 else ""


def _checked(text: str, what: str) -> SplitResult:
    try:
        url = urlsplit(text)
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        valid = False
    if not valid or " " in text or not text.isprintable():
        raise UsageError(f"{what} is not a URL; write it as https://HOST[:PORT][/PATH]")
    if "@" in url.netloc:
        raise UsageError(f"{what} holds a user name or password; remove it and name the key's variable with #KEY_ENV")
    return url
