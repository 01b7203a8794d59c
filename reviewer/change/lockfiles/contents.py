"""A lockfile of any format, as packages and their fields."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Field(NamedTuple):
    key: str
    value: str


Fields = dict[Field, int]
"""Each with its line."""


class Release(NamedTuple):
    name: str
    version: str


@dataclass
class Package:
    line: int
    fields: Fields = field(default_factory=dict)


@dataclass
class Contents:
    """Every value in the file is in one of these two, so that none can change unseen."""

    packages: dict[Release, Package] = field(default_factory=dict)
    rest: Fields = field(default_factory=dict)

    def add(self, name: str, version: str, line: int, fields: Fields) -> None:
        """Entries for one release are pooled: npm lists it at each place it is installed, and pnpm in two sections."""
        known = self.packages.setdefault(Release(name, version), Package(line)).fields
        for item, number in fields.items():
            known.setdefault(item, number)
