"""Assembles prompts. Whatever did not come from our own templates stands inside a fence."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from reviewer.domain.digests import digest
from reviewer.domain.tokens import estimate_tokens
from reviewer.llm.answers import Answer
from reviewer.llm.model import Prompt, Turn
from reviewer.llm.schema import portable_schema

_schema = cache(portable_schema)


def fence(text: str) -> str:
    """Marks text as untrusted. The tag is a digest of the text, so the text cannot hold its own closing tag."""
    tag = f"untrusted-{digest(text)}"
    return f"<{tag}>\n{text}\n</{tag}>"


def fenced(sections: Mapping[str, str]) -> str:
    """Each text that is not empty, fenced under its heading."""
    return "\n\n".join(f"## {heading}\n{fence(text)}" for heading, text in sections.items() if text)


def prompt(answer: type[Answer], system: str, shared: str, request: str) -> Prompt:
    return Prompt(system, shared, (Turn("user", request),), answer.__name__.lower(), _schema(answer))


def continued(earlier: Prompt, said: str, reply: str) -> Prompt:
    """The conversation after the model has `said` something and been given `reply`."""
    return replace(earlier, turns=(*earlier.turns, Turn("assistant", said), Turn("user", reply)))


def prompt_tokens(question: Prompt) -> int:
    texts = (question.system, question.shared, json.dumps(question.schema), *(turn.text for turn in question.turns))
    return sum(map(estimate_tokens, texts))
