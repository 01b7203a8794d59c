import ast
from collections import Counter
from pathlib import Path

import pytest
from pydantic import ValidationError

import reviewer
from reviewer.domain.result import Receipt


@pytest.mark.parametrize("slip", [{"gate_stauts": "passed"}, {"gate_status": "pased"}, {"quorum": None}])
def test_a_misspelt_field_or_value_fails(slip):
    with pytest.raises(ValidationError):
        Receipt().but(**slip)


def test_a_changed_copy_leaves_the_original_alone():
    receipt = Receipt(quorum=2)
    assert receipt.but(gate_status="passed") == Receipt(quorum=2, gate_status="passed")
    assert receipt.gate_status == "degraded"


def test_no_public_class_name_is_defined_twice():
    modules = (ast.parse(path.read_bytes()) for path in Path(reviewer.__file__).parent.rglob("*.py"))
    names = Counter(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []
