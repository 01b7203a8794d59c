"""Reads `.github/reviewer.yml` or a policy. Whatever is wrong is one line that names the place and the cure."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, get_args

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from reviewer.config.model import CONFIG_PATH, Config, Section, closest
from reviewer.config.spellings import SettingError, role_name
from reviewer.domain.change import Tree
from reviewer.domain.errors import UsageError

MAX_CHARACTERS = 100_000
MAX_DEPTH = 20
MAX_VALUES = 20_000
MAX_EXPANDED_CHARACTERS = 10 * MAX_CHARACTERS

MISSPELT_PATH = ".github/reviewer.yaml"
_PLAIN_TAGS = tuple(f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map"))
_NULLS = ("", "~", "null", "Null", "NULL")
_RUN_SETTINGS = ("models", "providers", "strategy", "signals", "risk_tier", "max_cost", "timeout_minutes", "base_url")
_EXPECTED = {"tuple_type": "a list", "dict_type": "keys and values", "model_type": "keys and values"}


class ConfigError(UsageError):
    """A fault at one line of the configuration."""

    def __init__(self, line: int, problem: str, source: str = CONFIG_PATH) -> None:
        super().__init__(f"{source}, line {line}: {' '.join(problem.split())}.")
        self.line, self.problem = line, problem


def load_config(base: Tree) -> Config:
    if (text := base.read(CONFIG_PATH)) is not None:
        return parse_config(text)
    # Falling back to the defaults would send the files under `never_send` to a model.
    if base.has(CONFIG_PATH):
        raise UsageError(f"{CONFIG_PATH} cannot be read; save it as a small UTF-8 text file, not a link.")
    if base.has(MISSPELT_PATH):
        raise UsageError(f"{MISSPELT_PATH} is not read; rename it to {CONFIG_PATH}.")
    return Config()


def parse_config(text: str, source: str = CONFIG_PATH) -> Config:
    """`source` is what messages call the text."""
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"{source} is over {MAX_CHARACTERS:,} characters; move long guidance to REVIEW.md.")
    try:
        # Text that is copied from a web page or a chat has no-break spaces.
        return _parse(text.replace("\xa0", " "))
    except ConfigError as error:
        raise ConfigError(error.line, error.problem, source) from error
    except RecursionError as error:
        raise UsageError(f"{source} is nested over {MAX_DEPTH} levels deep; flatten it.") from error


def _parse(text: str) -> Config:
    root = _compose(text)
    if root is None or (settings := _Reader().plain(root)) is None:
        return Config()
    if not isinstance(settings, dict):
        raise ConfigError(_line(root), "expected settings such as `block_on: high`, with a space after the colon")
    if (version := settings.pop("version", None)) not in (None, "1", "1.0"):
        problem = f"this release reads version 1, not {version!r:.40}; upgrade the reviewer or write `version: 1`"
        raise ConfigError(_line(_descend(root, ["version"])), problem)
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        # A misspelt key also shows as a missing one; the misspelling is the cause.
        raise _explain(min(error.errors(), key=lambda found: found["type"] == "missing"), root) from error


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _compose(text: str) -> yaml.Node | None:
    try:
        # This loader leaves every scalar a string, so `language: no` is Norwegian and not false.
        root: yaml.Node | None = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = ", ".join(filter(None, (error.context, error.problem)))
        cure = "indent with spaces, and put globs and text that holds `: ` in single quotes"
        raise ConfigError(line, f"not valid YAML ({problem:.200}); {cure}") from error
    except yaml.reader.ReaderError as error:
        raise ConfigError(
            text.count("\n", 0, error.position) + 1, "a control character; save the file as UTF-8"
        ) from error
    return root


class _Reader:
    """Builds plain values from YAML nodes, counting them so that aliases cannot multiply a small file."""

    def __init__(self) -> None:
        self._values = count(1)
        self._characters = 0

    def plain(self, node: yaml.Node, depth: int = 0) -> Any:
        if depth > MAX_DEPTH:
            raise ConfigError(_line(node), f"nested over {MAX_DEPTH} levels deep; flatten it")
        if next(self._values) > MAX_VALUES or self._characters > MAX_EXPANDED_CHARACTERS:
            most = f"{MAX_VALUES:,} values or {MAX_EXPANDED_CHARACTERS:,} characters"
            raise ConfigError(_line(node), f"over {most} once aliases are expanded; use fewer")
        if node.tag not in _PLAIN_TAGS:
            raise ConfigError(_line(node), f"YAML reads {node.tag:.60} as a tag; put it in single quotes")
        if isinstance(node, yaml.ScalarNode):
            self._characters += len(node.value)
            return None if node.style is None and node.value in _NULLS else node.value
        if isinstance(node, yaml.SequenceNode):
            return [value for item in node.value if (value := self.plain(item, depth + 1)) is not None]
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(name := self.plain(key, depth + 1), str):
                raise ConfigError(_line(key), "a key must be text; put it in single quotes")
            if name in mapping:
                raise ConfigError(_line(key), f"`{name:.60}` is set twice; keep one")
            mapping[name] = self.plain(value, depth + 1)
        if isinstance(mapping.get("<<"), dict):
            return {**mapping.pop("<<"), **mapping}
        return mapping


def _explain(error: ErrorDetails, root: yaml.Node) -> UsageError:
    keys = [step for step in error["loc"] if isinstance(step, str)]
    place, node = ".".join(keys), _descend(root, error["loc"])
    if error["type"] == "extra_forbidden":
        return ConfigError(_line_of(keys[-1], _descend(root, error["loc"][:-1])), _unknown_key(keys))
    if isinstance(cause := error.get("ctx", {}).get("error"), SettingError):
        return ConfigError(_line_of(cause.text, node), f"in `{place}`, {cause}")
    if error["type"] == "missing":
        return ConfigError(_line(node), f"`{place}` is missing; add it")
    wanted = f"should be {_EXPECTED[error['type']]}" if error["type"] in _EXPECTED else error["msg"].partition(" ")[2]
    return ConfigError(
        _line_of(str(error["input"]), node), f"`{place}` {wanted.partition(', unable')[0]}, not {error['input']!r:.60}"
    )


def _unknown_key(keys: Sequence[str]) -> str:
    *parents, key = keys
    if not parents and (key in _RUN_SETTINGS or key.endswith("api_key")):
        return f"unknown key `{key:.60}`; it is an input of the Action or a flag, and no repository file may set it"
    section = _section_in(Config.model_fields[parents[0]].annotation) if parents else Config
    return f"unknown key `{key:.60}`; the nearest is `{closest(key, (section or Config).model_fields)}`"


def _section_in(annotation: Any) -> type[Section] | None:
    if inner := get_args(annotation):
        return next(filter(None, map(_section_in, inner)), None)
    return annotation if isinstance(annotation, type) and issubclass(annotation, Section) else None


def _descend(node: yaml.Node, steps: Sequence[int | str]) -> yaml.Node:
    """As far along `steps` as the file goes: a setting may be written in another shape than it is stored in."""
    for step in steps:
        if isinstance(node, yaml.MappingNode):
            found = [value for key, value in node.value if key.value == step]
        else:
            found = node.value[step : step + 1] if isinstance(node, yaml.SequenceNode) and isinstance(step, int) else []
        if not found:
            break
        node = found[0]
    return node


def _line_of(text: str, node: yaml.Node) -> int:
    return _line(next((found for found in _scalars(node) if role_name(found.value) == role_name(text)), node))


def _scalars(node: yaml.Node) -> Iterator[yaml.ScalarNode]:
    if isinstance(node, yaml.ScalarNode):
        yield node
        return
    for child in node.value:
        for part in child if isinstance(child, tuple) else (child,):
            yield from _scalars(part)
