"""The words that make a medium finding FIX or SKIP, and how they are found in a text."""

import re
from collections.abc import Iterable, Mapping
from functools import cache

# Each pattern with its usual forms. A space stands for spaces or a hyphen.
FIX: Mapping[str, str] = {
    "sql injection": "sql inject(?:ions?|able)|sqli",
    "xss": "xss|cross site scripting",
    "csrf": "csrf|xsrf|cross site request forger(?:y|ies)",
    "auth": "o?auth2?|auth[nsz]|(?:un|re)?(?:authenticat|authori[sz])(?:e[ds]?|ing|ations?|ions?|[eo]rs?)",
    "permission": "permission(?:s|ed|ing)?",
    "null pointer": "(?:null|nil) (?:pointers?|dereferences?)|nullpointer(?:exceptions?)?|nullptr",
    "race condition": "race conditions?|data races?",
    "deadlock": "dead-?lock(?:s|ed|ing)?",
    "data loss": "data loss(?:es)?|loss of data",
    "corruption": "corrupt(?:s|ed|ing|ions?)?",
    "env variable": "env(?:ironment)? var(?:iable)?s?",
    "config": "(?:mis|re)?config(?:s|ur(?:e[ds]?|ing|ations?))?",
    "accessibility": "accessibility",
    "a11y": "a11y",
    "responsive": "responsive(?:ly|ness)?",
}
SKIP: Mapping[str, str] = {
    "naming convention": "naming conventions?",
    "code style": "cod(?:e|ing) styles?",
    "formatting": "(?:re|mis|un)?formatt(?:ing|ed)",
    "whitespace": "whitespaces?|white spaces?",
    "type annotation": "type (?:annotations?|hints?)",
    "docstring": "docstrings?|doc strings?",
}

# Thai, Chinese, Japanese and Korean set no space around a word, so each of their letters is taken for one.
_UNSPACED = r"[\u0e00-\u0e7f\u2e80-\ud7ff\uf900-\uffef]"


def first_match(patterns: Iterable[str], text: str) -> str:
    """The first pattern that stands in `text` as whole words; empty if none does."""
    spaced = _spaced(text)
    return next((name for pattern in patterns if (name := _name(pattern)) and _compiled(name).search(spaced)), "")


def _spaced(text: str) -> str:
    return text if text.isascii() else re.sub(_UNSPACED, r" \g<0> ", text)


def _name(pattern: str) -> str:
    return " ".join(pattern.lower().split())


@cache
def _compiled(name: str) -> re.Pattern[str]:
    forms = (FIX.get(name) or SKIP.get(name) or _inflected(_spaced(name).strip())).replace(" ", r"[\s-]++")
    return re.compile(rf"(?<!\w)(?:{forms})(?!\w)", re.IGNORECASE)


def _inflected(name: str) -> str:
    """A team's own pattern is literal text, with the regular English endings on its last word."""
    words = " ".join(map(re.escape, re.split(r"[ -]+", name.strip("-") or name)))
    if name.endswith("y"):
        return f"{words[:-1]}(?:ys?|ie[sd]|ying)"
    if name.endswith("e"):
        return f"{words[:-1]}(?:e[sd]?|ing)"
    return f"{words}(?:e?s|ed|ing)?"
