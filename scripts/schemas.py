"""Writes schemas/, or the directory given, from the models: `.venv/bin/python scripts/schemas.py`."""

import json
import sys
from pathlib import Path

from pydantic.json_schema import GenerateJsonSchema

from reviewer.config.model import Config
from reviewer.domain.result import Result


class AlwaysWritten(GenerateJsonSchema):
    """A result holds every key, also those that have a default, and its readers may rely on that."""

    def field_is_required(self, field: object, total: bool) -> bool:
        return True

    def default_schema(self, schema: dict) -> dict:
        return self.generate_inner(schema["schema"])


directory = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parent.parent / "schemas"
schemas = {
    "config": Config.model_json_schema(),
    "result": Result.model_json_schema(mode="serialization", schema_generator=AlwaysWritten),
}
for name, schema in schemas.items():
    text = json.dumps({"$schema": GenerateJsonSchema.schema_dialect, **schema}, indent=2)
    (directory / f"{name}.schema.json").write_text(f"{text}\n")
