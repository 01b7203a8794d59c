"""The base of every stored value."""

import json
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from reviewer.domain.errors import UsageError


class Value(BaseModel):
    """Frozen, and written under its public (alias) names. Unknown keys are dropped, so added ones break no reader."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True, defer_build=True)

    def but(self, **changes: Any) -> Self:
        """A copy with these fields changed. A name or value that the type does not allow raises ValidationError."""
        copy = self.model_copy()
        for name, value in changes.items():
            self.__pydantic_validator__.validate_assignment(copy, name, value)
        return copy

    @classmethod
    def from_saved(cls, data: bytes, source: str, noun: str, cure: str) -> Self:
        """From the JSON file that messages call `source`. `noun` is what it should hold."""
        try:
            return cls.model_validate(json.loads(data))
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "its top level"
            problem = f"is not {noun} that this version reads ({where}: {first['msg']})"
        except (ValueError, RecursionError) as error:
            problem = f"is not JSON ({error})"
        raise UsageError(f"{source} {problem}; {cure}")
