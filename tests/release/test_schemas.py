import json
import sys

import pytest
import yaml
from jsonschema import Draft202012Validator

from tests.release.project import LEAK, ROOT, succeed


def validator(name):
    schema = json.loads((ROOT / "schemas" / f"{name}.schema.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_the_schemas_are_what_the_models_generate(tmp_path):
    succeed(sys.executable, "scripts/schemas.py", tmp_path)

    def contents(directory):
        return {file.name: json.loads(file.read_text()) for file in directory.iterdir()}

    assert contents(ROOT / "schemas") == contents(tmp_path), "run: .venv/bin/python scripts/schemas.py"


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("ignore: ['dist/**']\nrisk: {critical: ['billing/**']}\nblock_on: medium", True),
        ("ignroe: ['dist/**']", False),
        ("block_on: severe", False),
        ("trust5: {coverage_target: 120}", False),
    ],
)
def test_the_configuration_schema_tells_good_from_bad(text, valid):
    assert validator("config").is_valid(yaml.safe_load(text)) is valid


def test_a_real_result_fits_its_schema_and_needs_its_receipt(repo):
    repo.propose({"README.md": "hello\n"}, LEAK)
    _, result = repo.review("--models", "none")

    assert result["findings"]
    validator("result").validate(result)
    del result["receipt"]
    assert not validator("result").is_valid(result)
