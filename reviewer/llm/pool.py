"""From the `models` and `providers` settings and the keys present, to the providers that may be called."""

import re
from collections.abc import Mapping, Sequence

from reviewer.domain.errors import UsageError
from reviewer.domain.options import split_list
from reviewer.llm.model import Pool
from reviewer.llm.spec import Spec, parse_spec, quoted, unpadded
from reviewer.llm.vendors import VENDORS

# `# MY_KEY` is a key's name: taken for a comment, the vendor's key would go to the endpoint in its place.
_COMMENT = re.compile(r" # (?![A-Z0-9]+_[A-Z0-9_]+ *(,|$)).*")


def resolve_pool(models: str, providers: str, environ: Mapping[str, str]) -> Pool:
    """A missing key is no error here: a fork's pull request has none, and the caller decides what that means."""
    entries, requested = _entries(models), _entries(providers)
    if _chooses_none(requested, "providers") or (not requested and _chooses_none(entries, "models")):
        return Pool(analyzers_only=True, requested=requested)
    if _chooses_none(entries, "models"):
        raise UsageError("models is none, so providers has nothing to choose from; remove one of the two")

    listed = [parse_spec(entry, position, environ) for position, entry in enumerate(entries, 1)]
    configured, notes = _distinct(listed, environ) if listed else _from_keys(environ)
    chosen, unavailable = _panel(requested, configured if listed else _defaults()) if requested else (configured, {})
    unavailable |= {spec.name: obstacle for spec in chosen if (obstacle := spec.obstacle(environ))}
    return Pool(
        providers=tuple(spec.provider(environ) for spec in chosen if spec.name not in unavailable),
        exact=bool(requested),
        configured=tuple(spec.name for spec in configured),
        requested=requested,
        unavailable=unavailable,
        notes=notes if listed or not requested else (),
    )


def _entries(text: str) -> tuple[str, ...]:
    """A YAML block keeps its comments and list dashes as text, so they are dropped here."""
    lines = (line for line in text.splitlines() if not unpadded(line).startswith("#"))
    items = (item for line in lines for item in split_list(_COMMENT.sub("", line)))
    return tuple(filter(None, (unpadded(unpadded(item).removeprefix("- ")) for item in items)))


def _chooses_none(entries: Sequence[str], setting: str) -> bool:
    words = {entry.lower() for entry in entries}
    if "none" in words and len(words) > 1:
        raise UsageError(f"{setting} has none beside a model; keep none for analyzers alone, or remove it")
    return "none" in words


def _defaults() -> list[Spec]:
    return [Spec(kind, model) for kind, vendor in VENDORS.items() for model in vendor.models]


def _from_keys(environ: Mapping[str, str]) -> tuple[list[Spec], tuple[str, ...]]:
    keyed = [spec for spec in _defaults() if spec.key(environ)]
    if len({spec.kind for spec in keyed}) != 1:
        return [spec for spec in keyed if spec.model == VENDORS[spec.kind].models[0]], ()
    note = (
        f"Only one vendor's key is set, so the pool is two of its models ({keyed[0].name}, {keyed[1].name}); "
        "a second vendor's key gives a more independent opinion."
    )
    return keyed, (note,)


def _distinct(specs: Sequence[Spec], environ: Mapping[str, str]) -> tuple[list[Spec], tuple[str, ...]]:
    """One model is one opinion, however many times and at whatever endpoints it is listed."""
    by_name: dict[str, list[Spec]] = {}
    for spec in specs:
        by_name.setdefault(spec.name.lower(), []).append(spec)
    kept = [next((spec for spec in same if not spec.obstacle(environ)), same[0]) for same in by_name.values()]
    repeated = (same[0].name for same in by_name.values() if len(same) > 1)
    return kept, tuple(f"{name} is listed more than once and counts as one provider." for name in repeated)


def _panel(requested: Sequence[str], pool: Sequence[Spec]) -> tuple[list[Spec], dict[str, str]]:
    """The providers named, and the vendors named that have no model in the pool."""
    kinds = {word: kind for kind, vendor in VENDORS.items() for word in (kind, vendor.alias)}
    chosen: list[Spec] = []
    absent: dict[str, str] = {}
    for position, typed in enumerate(requested, 1):
        word = typed.lower()
        named = [spec for spec in pool if word in (spec.name.lower(), spec.model.lower())]
        if matches := named or [spec for spec in pool if spec.kind == kinds.get(word, word)]:
            chosen.append(matches[0])
        elif word in kinds:
            absent[typed] = f"models has no {kinds[word]} entry; add one, or remove {typed} from providers"
        else:
            raise UsageError(
                f"Entry {position} of providers{quoted(typed)} is not in the pool; add it to models, "
                f"or name one of {', '.join(spec.name for spec in pool)}"
            )
    return list(dict.fromkeys(chosen)), absent
