"""Which roles sit on the panel and why: by tier, by content, by name, and by signals, which only ever add roles."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from functools import partial
from typing import NamedTuple

from reviewer.config.model import BUILT_IN_ROLES, Config
from reviewer.config.spellings import role_name
from reviewer.domain import paths
from reviewer.domain.change import Change, FileChange, Tree
from reviewer.domain.errors import UsageError
from reviewer.domain.options import Options, Tier
from reviewer.domain.paths import matches
from reviewer.domain.result import RoleSelection
from reviewer.domain.roles import LEAD, SECURITY
from reviewer.planning import relevance
from reviewer.planning.tier import named_briefly

SUBSTANTIAL_LINES = 80

_WHY_NOT = {
    "security-scanner": "the tier is below high",
    "test-gap": "the tier is below high and no test code changed",
    "dependency-reviewer": "no dependency changed",
    "frontend-reviewer": "no markup, style or component changed",
    "ci-cd-reviewer": "no workflow or deployment step changed",
    "refactor-reviewer": f"under {SUBSTANTIAL_LINES} new lines of code, and none moved",
}
_KINDS_OF_FILE: dict[str, Callable[[str], bool]] = {
    "test-gap": lambda path: paths.is_code(path) or paths.is_test(path),
    "dependency-reviewer": paths.is_manifest,
    "frontend-reviewer": lambda path: _is_interface(path),
    "ci-cd-reviewer": lambda path: paths.is_ci(path) or _is_deployment(path),
    "refactor-reviewer": lambda path: paths.is_code(path) and not paths.is_test(path),
}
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


def select_roles(change: Change, tier: Tier, config: Config, options: Options, head: Tree) -> RoleSelection:
    known = tuple(dict.fromkeys((*BUILT_IN_ROLES, *config.roles)))
    signals = read_signals(options.signals)
    names, extra = (_without_auto(each, known) for each in (options.roles, options.extra_roles))
    named = [(_resolve(name, known), "named for this run") for name in names]
    says_auto = len(names) < len(options.roles) or len(extra) < len(options.extra_roles)
    automatic = says_auto or not names
    chosen: dict[str, str] = {}
    for role, why in (
        (LEAD, "always runs"),
        *named,
        *(_automatic(change, tier, config, head) if automatic else ()),
        *((_resolve(name, known), "added for this run") for name in extra),
        *((role, f"signal {signal}") for role, signal in signals.roles.items()),
    ):
        chosen.setdefault(role, why)
    left_out = {
        role: _WHY_NOT.get(role, "none of its paths changed") if automatic else "not among the roles named"
        for role in known
        if role not in chosen
    }
    return RoleSelection(
        selected=tuple(role for role in known if role in chosen),
        required=(LEAD,),
        skipped=tuple(left_out),
        reasons={role: chosen.get(role) or left_out[role] for role in known},
        gaps=signals.gaps,
    )


def files_for(role: str, change: Change, config: Config) -> set[str]:
    """The changed files that a specialist is for. Empty if it is to read them all, as when none is of its kind."""
    own_paths = config.roles[role].paths if role in config.roles else ()
    is_of_its_kind = _KINDS_OF_FILE.get(role)
    if role in (LEAD, SECURITY) or not (is_of_its_kind or own_paths):
        return set()
    return {
        file.path
        for file in change.reviewable
        for path in (file.path, file.old_path)
        if (is_of_its_kind and is_of_its_kind(path))
        or matches(own_paths, path)
        or (role == "dependency-reviewer" and file.kind == "submodule")
    }


def _without_auto(names: Sequence[str], known: Sequence[str]) -> list[str]:
    """`auto` stands for the automatic choice, unless the team has a role of that name."""
    return [name for name in names if role_name(name) != "auto" or "auto" in known]


def _resolve(name: str, known: Sequence[str]) -> str:
    spelled = role_name(name)
    if spelled in known:
        return spelled
    nearest = [role for role in known if role.startswith(spelled)] or get_close_matches(spelled, known, n=1)
    hint = f"did you mean {nearest[0]}? The" if nearest else "the"
    raise UsageError(f"Unknown role {name!r}; {hint} roles are {', '.join(known)}.")


def _automatic(change: Change, tier: Tier, config: Config, head: Tree) -> Iterator[tuple[str, str]]:
    if tier in ("high", "critical"):
        yield from ((role, f"the tier is {tier}") for role in ("security-scanner", "test-gap"))
    by_kind: tuple[tuple[str, str, Callable[[str], bool], Callable[[FileChange], bool]], ...] = (
        ("test-gap", "tests", paths.is_test, partial(relevance.changes_code, head=head)),
        ("dependency-reviewer", "dependencies", paths.is_manifest, partial(relevance.changes_dependencies, head)),
        ("frontend-reviewer", "UI", _is_interface, partial(relevance.changes_interface, head)),
        ("ci-cd-reviewer", "workflows", paths.is_ci, partial(relevance.changes_code, head=head)),
        ("ci-cd-reviewer", "deployment", _is_deployment, partial(relevance.changes_deployment, head)),
    )
    for role, kind, is_of_kind, holds_something in by_kind:
        found = sorted(
            {
                path
                for file in change.reviewable
                for path in (file.path, file.old_path)
                if is_of_kind(path) and not paths.is_docs(path) and holds_something(file)
            }
        )
        if found:
            yield role, f"{kind} changed: {named_briefly(found)}"
    if submodules := [file.path for file in change.reviewable if file.kind == "submodule"]:
        yield "dependency-reviewer", f"a submodule changed: {named_briefly(submodules)}"
    if why := _restructuring(change):
        yield "refactor-reviewer", why
    changed = sorted({path for file in change.reviewable for path in (file.path, file.old_path)})
    for role, settings in config.roles.items():
        if not settings.paths:
            yield role, "the configuration always runs it"
        elif found := list(filter(partial(matches, settings.paths), changed)):
            yield role, f"its configured paths changed: {named_briefly(found)}"


def _is_interface(path: str) -> bool:
    return paths.is_ui(path) and not paths.is_test(path)


def _is_deployment(path: str) -> bool:
    return paths.is_deployment(path) and not paths.is_test(path)


def _restructuring(change: Change) -> str | None:
    source = [file for file in change.reviewable if paths.is_code(file.path) and not paths.is_test(file.path)]
    if (lines := sum(map(relevance.new_code_lines, source))) >= SUBSTANTIAL_LINES:
        return f"{lines} new lines of source"
    moved = [file.path for file in source if file.status == "renamed"]
    return f"source moved: {named_briefly(moved)}" if moved else None


class Signals(NamedTuple):
    roles: dict[str, str]
    """Role to the first signal that asks for it."""
    gaps: tuple[str, ...]


def read_signals(text: str) -> Signals:
    roles: dict[str, str] = {}
    gaps = []
    for name, value in _signal_pairs(text.strip()):
        signal = name if value.lower() in _ON else f"{name}={value}"
        added = _signalled_roles(re.sub(r"[_-]", "", name).lower(), value.lower())
        if added is None:
            gaps.append(signal)
        for role in added or ():
            roles.setdefault(role, signal)
    return Signals(roles, tuple(dict.fromkeys(gaps)))


def _signalled_roles(name: str, value: str) -> tuple[str, ...] | None:
    if name not in _FLAGS and name != "stage":
        return None
    if value in _OFF:
        return ()
    if name == "stage":
        return _STAGES.get(value)
    return (_FLAGS[name],) if value in _ON else None


def _signal_pairs(text: str) -> Iterator[tuple[str, str]]:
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
