"""Values that are given to a name such as `password`, in the syntax of any language or settings file."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

Kind = Literal["password", "token", "other"]
"""A password is never meant to be public, but a token may be. `other` only has a word such as `key` in its name."""

_STEMS = ("pass", "pw", "secret", "token", "key", "auth", "credential", "salt", "bearer", "identified by")
_LONGEST_NAME = 60
_MOST_NESTED = 10
"""A value may hold further assignments, as a URL does. The limit keeps the search linear."""
_NAME_START = re.compile(r"[\w.-]*\Z", re.ASCII)
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# These read a name's words in lower case, with a space between them.
_QUALIFIERS = r"(?: (?:base|b|value|data|prod|production|staging|dev|live|old|new))*$"
_PASSWORD = re.compile(
    r"(?:password|passwd|passphrase|secret|identified by|\w ?pw"
    r"|\b(?:db|ssh|store|key|require|user|admin|root)?(?:pass|pwd)"
    rf"|(?:secret|private|signing|encryption|master|jwt) ?(?:access )?key){_QUALIFIERS}"
)
_TOKEN = re.compile(rf"(?:token|bearer|(?:api|access|auth|account|app|client|licen[cs]e) ?key|^auth){_QUALIFIERS}")
_OTHER = re.compile(r"password|secret|token\b|credential|authorization|\b(?:auth|salt)$|\w key$")
_NO_SECRET = re.compile(
    r"\b(?:public|pub|publishable|existing|no ?passw(?:or)?d|proxy pass|[a-z]*cgi pass|cache|idempotency)\b"
    r"|\b(?:id|name|file|path|dir|url|uri|arn|ref|sha|version)$"
)

_QUOTE = r"""(?:\\?["'`])"""
_SPACE = r"[ \t]{0,40}+"
_NEXT_LINE = r"\r?\n[ \t]{1,60}+"
_ASSIGNS = "|".join(
    (
        rf"{_QUOTE}?\s{{1,60}}+(?:android:)?value=",  # An XML attribute.
        rf"{_QUOTE}?,?{_SPACE}(?:{_NEXT_LINE})?{_QUOTE}?value{_QUOTE}?{_SPACE}[:=]{_SPACE}",  # A name and a value.
        rf'"{_SPACE}\{{[^{{}}]{{0,300}}?\bdefault{_SPACE}={_SPACE}',  # A Terraform variable.
        r'(?:</key>\s{0,60}+<string|")?>(?=[^<>\n]{1,500}</)',  # An XML element.
        rf"{_QUOTE}?:{_SPACE}[|>][-+]?{_NEXT_LINE}",  # A YAML block.
        rf"(?:(?::{_SPACE}| )&?(?:str|[Ss]tring|SecretStr)\??|\[\]){_SPACE}={_SPACE}",  # A declaration with a type.
        rf"{_QUOTE}?\]?{_SPACE}(?::=|=>|\?=|:-|:(?![?+])|=)(?![=:]){_SPACE}(?:{_NEXT_LINE}(?={_QUOTE}[^\n:]*$))?",
    )
)
# A call, a comparison, a flag or a directive: what follows is the value less often.
_PRECEDES = rf"{_QUOTE}\)?{_SPACE}(?:,|\|\||\?\?|or ){_SPACE}|\(|{_SPACE}(?:[!=]==?|\|\||\?\?){_SPACE}|[ \t]{{1,40}}+"
_AFTER_STEM = re.compile(
    rf"(?P<rest>[\w.-]{{0,40}}+)(?:{_ASSIGNS}|(?P<loose>{_PRECEDES}))"
    rf"""(?:[bru@]?(?P<quote>{_QUOTE})(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n\u2028])){{1,4000}}+)(?P=quote)"""
    rf"""|(?P<bare>(?:(?!</|\\[nr"'])[^\s"'`]){{1,4000}}+))""",
    re.MULTILINE,
)


class Assignment(NamedTuple):
    name: str
    kind: Kind
    value: str
    start: int
    """Where the value begins."""
    quoted: bool
    loose: bool
    """Only a space, a comma or the like stands between the name and the value."""

    @property
    def span(self) -> tuple[int, int]:
        return self.start, self.start + len(self.value)


def find_assignments(text: str) -> Iterator[Assignment]:
    """Each value whose name suggests a secret, whatever the value looks like."""
    # This keeps each character's position, which `str.lower` does not.
    lowered = text.encode("ascii", "replace").lower()
    seen: set[int] = set()
    for stem in _STEMS:
        outer_end = nested = 0
        for found in re.finditer(stem.encode(), lowered):
            nested = nested + 1 if found.start() < outer_end else 0
            after = _AFTER_STEM.match(text, found.end()) if nested <= _MOST_NESTED else None
            if after is None or after.end("rest") in seen:
                continue
            outer_end = outer_end if nested else after.end()
            before = _NAME_START.search(text[max(0, found.start() - _LONGEST_NAME) : found.start()])
            name = (before[0] if before else "") + text[found.start() : after.end("rest")]
            seen.add(after.end("rest"))
            if kind := kind_of(name):
                group = "quoted" if after["quote"] else "bare"
                value = after["quoted"] or after["bare"].rstrip(",;:)]}\\")
                yield Assignment(name, kind, value, after.start(group), bool(after["quote"]), bool(after["loose"]))


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind | None:
    words = " ".join(_NAME_WORD.findall(name)).lower()
    if _NO_SECRET.search(words):
        return None
    if _PASSWORD.search(words):
        return "password"
    if _TOKEN.search(words):
        return "token"
    return "other" if _OTHER.search(words) else None
