"""Credentials on added lines. No comment or pragma in the change is read, so none can silence a finding."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

from reviewer.domain.change import FileChange, Line, Subject, Tree, split_lines
from reviewer.domain.findings import Claim
from reviewer.domain.paths import is_sample
from reviewer.privacy.key_formats import AWS_KEY_ID, GOOGLE_KEY, PRIVATE_KEY, Format, find_secrets, reads_as_words

NAME = "credentials"
_SHORTEST_LITERAL = 16
_KEY_ROW = re.compile(r"[A-Za-z0-9+/]{40}")
_LABEL_ROOM = 120
# The name that a key is given, as what stands before "key" or "API key" in it: `VITE_FIREBASE_`, `google_` or nothing.
_KEY_NAME = re.compile(
    r"(?<![\w.-])(?P<owner>[\w.-]*?)(?:api[_.-]?|current_)?key(?P<after>[\w.-]*+)"
    r"(?:</key>\s*+<string|[\"']\s++(?:android:value|translatable=\"false\")|\s*+:\s*+string)?\W{1,24}\Z",
    re.IGNORECASE,
)
_FIREBASE_SETTING = r"(?:auth[_.-]?domain|messaging[_.-]?sender[_.-]?id|(?:mobilesdk|google)_app_id|GcmSenderId)"
# Bundlers copy variables with these prefixes into the code that they ship.
_PUBLIC_MAPS_NAME = re.compile(r"(?:\w+_PUBLIC|PUBLIC|VITE|REACT_APP|VUE_APP|GATSBY)_\w*MAPS?_")
_FIREBASE_SECTION = re.compile(r"firebase(?:_?config)?\W{1,40}(?:api[_.-]?key)\W{1,8}\Z", re.IGNORECASE)
_OTHER_SERVICE = re.compile(r"gemini|genai|palm|vertex|server|admin|secret|private|fcm", re.IGNORECASE)
_IN_DOC_COMMENT = re.compile(r"\n[ \t]*+(\*|//[/!]) -----BEGIN [A-Z ]++-----\n[ \t]*+\1 \Z")
_MAPS_CLIENT = re.compile(
    r"(?:maps\.googleapis\.com/maps/api/js\?[^\s\"']*key=|google\.com/maps/embed/[^\s\"']*key=|provideAPIKey\W{1,4}"
    r"|com\.google\.android\.(?:geo|maps\.v2)\.API_KEY\W+android:value\W{1,3})\Z"
)


@dataclass(frozen=True)
class Leaks:
    claims: tuple[Claim, ...]
    """Not yet masked."""
    values: tuple[str, ...]


def find_leaks(subject: Subject) -> Leaks:
    claims: list[Claim] = []
    values: set[str] = set()
    for file in subject.change.files:
        head, base = _side(file, "-"), _side(file, "+")
        rows = {line.new: line.text for line in head}
        old_rows = [line.text for line in base]
        # A hunk may begin inside a private key, out of sight of the marker that makes it one.
        if any(_KEY_ROW.search(line.text) for line in (*head, *base)):
            rows = dict(enumerate(_key_file(subject.head.read(file.path)), 1)) | rows
            old_rows += _key_file(subject.merge_base.read(file.old_path))
        claims += _claims(file, rows, subject.head)
        values.update(_values(list(rows.values())), _values(old_rows))
    return Leaks(tuple(claims), tuple(sorted(values)))


def _side(file: FileChange, other: str) -> list[Line]:
    return [line for hunk in file.hunks for line in hunk.lines if line.kind != other]


def _key_file(text: str | None) -> list[str]:
    return split_lines(text) if text and "PRIVATE KEY" in text else []


def _values(rows: Sequence[str]) -> Iterator[str]:
    """What is masked everywhere. A value that could be a name in the code is masked only where it stands."""
    text = "\n".join(rows)
    for format, spans in find_secrets(text):
        for value in (text[start:end] for start, end in spans):
            name_like = reads_as_words(value) or (not format.live and not set("_.-").isdisjoint(value))
            if len(value) >= _SHORTEST_LITERAL and not (name_like and (format.labelled or format is PRIVATE_KEY)):
                yield value


def _claims(file: FileChange, rows: dict[int, str], head: Tree) -> Iterator[Claim]:
    numbers, text = list(rows), "\n".join(rows.values())
    starts = [0, *accumulate(len(row) + 1 for row in rows.values())]
    whole_file = cache(lambda: head.read(file.path) or text)
    best: dict[int, tuple[Format, str]] = {}
    for format, spans in find_secrets(text):
        lines = (numbers[bisect_right(starts, start) - 1] for start, _ in spans)
        line = next((line for line in lines if line in file.added), None)
        if line is None or (not format.live and is_sample(file.path)):
            continue
        doubt = _doubt(format, file.path, text[max(0, spans[0][0] - _LABEL_ROOM) : spans[0][0]], whole_file)
        if line not in best or (best[line][1] and not doubt):
            best[line] = format, doubt
    return (_claim(file.path, line, rows[line], *best[line]) for line in sorted(best))


def _doubt(format: Format, path: str, before: str, whole_file: Callable[[], str]) -> str:
    """Why this one may be harmless, if there is a reason."""
    if not format.live:
        return "Its form alone does not show that it is live."
    if format is PRIVATE_KEY and is_sample(path):
        return "It is among tests or examples, where throwaway keys are common."
    if format is PRIVATE_KEY and _IN_DOC_COMMENT.search(before):
        return "It is in a documentation comment, where throwaway keys are common."
    if format is GOOGLE_KEY and _is_firebase_client_key(before, whole_file):
        return "It looks like a Firebase client key, which is public by design and needs API restrictions instead."
    if format is GOOGLE_KEY and _is_maps_client_key(before):
        return "It is a Maps key for an app or a page, which is public by design and needs API restrictions instead."
    if format is AWS_KEY_ID and before.endswith(("Credential=", "Credential%3D", "AWSAccessKeyId=")):
        return "It is the public half of a signed request."
    return ""


def _is_firebase_client_key(before: str, whole_file: Callable[[], str]) -> bool:
    """Its name or section says so, or the file has Firebase's other settings under names of the same pattern."""
    name = _KEY_NAME.search(before)
    if name is None or _OTHER_SERVICE.search(name["owner"] + name["after"]):
        return False
    if "firebase" in (name["owner"] + name["after"]).lower() or _FIREBASE_SECTION.search(before):
        return True
    # Android's resources name the key apart from its other settings.
    owner = "" if name["owner"] in ("google_", "google_crash_reporting_") else name["owner"]
    sibling = rf"(?<![A-Za-z0-9_]){re.escape(owner)}{_FIREBASE_SETTING}"
    return re.search(sibling, whole_file(), re.IGNORECASE) is not None


def _is_maps_client_key(before: str) -> bool:
    name = _KEY_NAME.search(before)
    return bool(_MAPS_CLIENT.search(before) or (name and _PUBLIC_MAPS_NAME.match(name["owner"])))


def _claim(path: str, line: int, row: str, format: Format, doubt: str) -> Claim:
    cure = "revoke it, then load its replacement from the environment or a secret store"
    return Claim(
        source="analyzer",
        role=NAME,
        path=path,
        line=line,
        end_line=line,
        severity="medium" if doubt else "critical",
        category="security",
        title=f"Possible hard-coded {format.name}" if doubt else f"Leaked credential: {format.name}",
        body=(
            f"{doubt} If it guards anything real, {cure}."
            if doubt
            else f"Any reader of this repository can use it, and deleting the line leaves it in the history: {cure}."
        ),
        evidence=row,
        confidence=0.5 if doubt else 0.98,
        topic="hardcoded credential",
        rule=format.name.lower().replace(" ", "-"),
        cwe="CWE-321" if format is PRIVATE_KEY else "CWE-798",
        url=f"https://cwe.mitre.org/data/definitions/{321 if format is PRIVATE_KEY else 798}.html",
        placed=True,
    )
