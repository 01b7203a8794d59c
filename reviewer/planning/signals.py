"""Optional hints about a change from whatever started the review. They only ever add roles."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from reviewer.domain.errors import UsageError

_STAGES = {
    "plan": ("security-scanner", "test-gap"),
    "exec": ("security-scanner",),
    "release": ("security-scanner",),
    "verify": ("test-gap",),
    "design": ("frontend-reviewer",),
}
_FLAGS = {
    "touchesauth": "security-scanner",
    "changespermissions": "security-scanner",
    "handlessensitivedata": "security-scanner",
    "databasemigration": "security-scanner",
    "breakingchange": "security-scanner",
    "changesui": "frontend-reviewer",
    "changesuserflow": "frontend-reviewer",
    "deploymentchange": "ci-cd-reviewer",
}
_ON = ("true", "yes", "on", "1")
_OFF = ("false", "no", "off", "0", "none", "")


class Signals(NamedTuple):
    roles: dict[str, str]
    """Role to the first signal that asks for it."""
    gaps: tuple[str, ...]


def read_signals(text: str) -> Signals:
    roles: dict[str, str] = {}
    gaps = []
    for name, value in _pairs(text.strip()):
        signal = name if value.lower() in _ON else f"{name}={value}"
        added = _roles_for(re.sub(r"[_-]", "", name).lower(), value.lower())
        if added is None:
            gaps.append(signal)
        for role in added or ():
            roles.setdefault(role, signal)
    return Signals(roles, tuple(dict.fromkeys(gaps)))


def _roles_for(name: str, value: str) -> tuple[str, ...] | None:
    if name not in _FLAGS and name != "stage":
        return None
    if value in _OFF:
        return ()
    if name == "stage":
        return _STAGES.get(value)
    return (_FLAGS[name],) if value in _ON else None


def _pairs(text: str) -> Iterator[tuple[str, str]]:
    if text.startswith(("{", "[")):
        try:
            loaded = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"The signals are not valid JSON ({error}); write `stage=plan,touchesAuth`.") from error
        if isinstance(loaded, dict):
            yield from ((name, str(value).strip()) for name, value in loaded.items())
            return
        text = ",".join(map(str, loaded))
    for item in re.split(r"[,;\n]", text):
        for signal in re.sub(r" ?[=:] ?", "=", " ".join(item.split())).split():
            name, equals, value = signal.partition("=")
            yield name, value if equals else "true"
