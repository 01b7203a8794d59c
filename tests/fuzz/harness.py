"""Feeds a reader generated input. Each input must end in a result or a one-line refusal, within caps.

    assert failures(read, mutants(samples), refusal=UsageError) == []

`mutants` are small and odd; `floods` are large and repetitive, to bring out quadratic time and memory.
"""

import json
import os
import random
import re
import resource
import signal
from contextlib import suppress
from pathlib import Path

ODD_TEXT = (
    *("", "\0", "\r", "\r\n", "\ufeff", "\u2028", "\x85", "\t", " ", "é", "\U0001f600", "\\", "\\ud800", "\\n", "&#0;"),
    *"\"'`[]{}()<>,:;=#@*&|-./",
    *("-1", "0", "1e999", "NaN", "9" * 5000, "null", "../", "<!--", "]]>", "<<<<<<< HEAD\n"),
)
ODD_VALUES = (None, True, 0, -1, 1.5, 10**30, "", " ", "\n", "\ud800", "a" * 5000, [], {}, [[]], [None], [{}], {"": {}})
_TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)


def mutants(samples, count=300, seed=0):
    """Samples with a few edits each: to the text, or, for half of those that are JSON, to the values."""
    chance = random.Random(seed)
    for _ in range(count):
        text = chance.choice(samples)
        edit = chance.choice((_edit_text, _edit_json))
        for _ in range(chance.randint(1, 3)):
            text = edit(text, chance)
        yield text


def floods(samples, size=1_000_000, count=20, seed=0):
    """Samples in which one token, a few in a row or a few whole lines are repeated until they fill `size`."""
    chance = random.Random(seed)
    for _ in range(count):
        text = chance.choice(samples)
        pieces = chance.choice((_TOKEN.findall(text), text.splitlines(keepends=True)))
        start = chance.randrange(len(pieces))
        piece = "".join(pieces[start : start + chance.choice((1, 1, 2, 4, 12))])
        piece = chance.choice((piece, piece, piece, chance.choice(ODD_TEXT) or piece))
        yield "".join([*pieces[:start], piece * (size // len(piece)), *pieces[start:]])


def failures(read, inputs, *, refusal=(), seconds=10, megabytes=300):
    """What went wrong, and on which input. `seconds` is processor time, so a busy machine changes nothing."""
    outcomes = ((_in_child(read, text, refusal, seconds, megabytes), text) for text in inputs)
    return [(fault, _abridged(text)) for fault, text in outcomes if fault]


def _in_child(read, text, refusal, seconds, megabytes):
    """A process of its own, because the caps must stop code in C too."""
    receiver, sender = os.pipe()
    if (child := os.fork()) == 0:
        try:
            in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (in_use + megabytes * 2**20,) * 2)
            signal.signal(signal.SIGPROF, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_PROF, seconds)
            os.write(sender, _fault(read, text, refusal).encode(errors="replace")[:500])
            os._exit(0)
        finally:
            os._exit(1)
    os.close(sender)
    with os.fdopen(receiver, errors="replace") as said:
        fault = said.read()
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return f"over {seconds} s" if code == -signal.SIGPROF else f"died with {code}" if code else fault


def _fault(read, text, refusal):
    try:
        read(text)
    except refusal as error:
        message = str(error)
        return "" if 0 < len(message) <= 500 and message.isprintable() else f"refusal is not one line: {message!r}"
    except Exception as error:  # noqa: BLE001
        return f"{type(error).__name__}: {error}"
    return ""


def _edit_text(text, chance):
    pieces = chance.choice((_TOKEN.findall(text), text.splitlines(keepends=True))) or [""]
    at, other = chance.randrange(len(pieces)), chance.choice(pieces)
    odd = chance.choice(ODD_TEXT)
    kept = chance.choice(([], [odd], [odd, pieces[at]], [other], [pieces[at]] * 2))
    return "".join([*pieces[:at], *kept, *(pieces[at + 1 :] if chance.random() < 0.95 else ())])


def _edit_json(text, chance):
    with suppress(ValueError, IndexError):
        document = json.loads(text)
        parent, key = chance.choice(list(_places(document)))
        if chance.random() < 0.2:
            del parent[key]
        else:
            parent[key] = chance.choice((*ODD_VALUES, [parent[key]], {"a": parent[key]}))
        return json.dumps(document, indent=chance.choice((None, 1)))
    return _edit_text(text, chance)


def _places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from _places(node[key])


def _abridged(text):
    return text if len(text) <= 600 else f"{text[:400]} … {text[len(text) // 2 :][:100]} … ({len(text):,} characters)"
