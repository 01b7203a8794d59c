"""The base of every answer that a model is asked for, and how its text becomes a validated value."""

import json
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, ValidationError, model_validator

from reviewer.llm.model import ProviderError


def _clipped(limit: int) -> AfterValidator:
    return AfterValidator(lambda text: text if len(text) <= limit else text[: limit - 1] + "…")


Title = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1), _clipped(300)]
Short = Annotated[str, _clipped(500)]
Prose = Annotated[str, _clipped(6000)]
Code = Annotated[str, StringConstraints(max_length=20_000)]


class Answer(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


A = TypeVar("A", bound=Answer)


class Unusable(ProviderError):
    """The model did answer, but not as it was asked to."""


def read_answer(text: str, answer: type[A], mask: Callable[[str], str]) -> A:
    """The answer in `text`, with every string in it masked. Raises Unusable."""
    try:
        return answer.model_validate(_masked(json.loads(text), mask))
    except ValidationError as error:
        first = error.errors()[0]
        field = next((part for part in reversed(first["loc"]) if isinstance(part, str)), "the answer")
        raise Unusable("malformed", f"the answer does not fit the schema ({field}: {first['msg']})") from None
    except (ValueError, RecursionError):
        raise Unusable("malformed", "the answer is not JSON") from None


def _masked(value: Any, mask: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item, mask) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, mask) for item in value]
    return mask(value.encode(errors="replace").decode()) if isinstance(value, str) else value
