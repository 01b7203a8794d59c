"""Renders the prompts and comments in `templates/`."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined


@cache
def _environment() -> Environment:
    package = Path(__file__).parents[1]
    # A wheel holds the templates inside the package; a checkout holds them beside it.
    loader = FileSystemLoader([package / "templates", package.parent / "templates"])
    return Environment(
        loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, auto_reload=False
    )


def render(template: str, /, **values: object) -> str:
    """Nothing is escaped here: a prompt fences its text and a comment escapes it, each in its own way."""
    return _environment().get_template(template).render(values).strip()
