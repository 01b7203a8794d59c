import json
import pkgutil
from importlib import import_module
from typing import get_args, get_origin

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

import reviewer
from reviewer.llm.answers import Answer, Unusable, read_answer
from reviewer.panel.answers import Challenge, Checks, Findings
from tests.support.models import finding

ITEM = json.dumps(finding(severity="critical"))
FOUND = f'{{"findings": [{ITEM}]}}'
CLEAN = '{"findings": []}'


def read(text, answer=Findings):
    return read_answer(text, answer, str)


@pytest.mark.parametrize(
    "wrapping",
    [
        "\ufeff \n@\n",
        "```json\n@\n```",
        "```JSON\r\n@\r\n```\r\n",
        "```\n@\n```",
        "```json@```",
        "````json\n@\n````",
        "~~~json\n@\n~~~",
        '<think>\nIs {x} empty? It has the form {"findings": [...]}.\n</think>\n\n@',
        '<think>The fixture is {"a": 1}.</think>@',
        "<think></think>\n```json\n@\n```",
        "The template opened this block.\n</think>\n@",
        "<thought>Hm.</thought>@",
        "[THINK]Hm.[/THINK]@",
        "<mm:think>Hm.</mm:think>@",
        "</mm:think>@",
        "<|channel>thought\nHm.<channel|>@",
        "<think>Hm.</think>\n<think>And yet.</think>\n@",
        "<think>So I will say @</think>@",
        '<think>At first I thought {"findings": []}.</think>@',
    ],
)
def test_a_whole_answer_is_unwrapped(wrapping):
    assert read(wrapping.replace("@", FOUND)) == read(FOUND)


@given(st.lists(st.sampled_from(["```", "```json", "<think>", "</think>", CLEAN, "\n", "x"])).map("".join))
def test_wrappers_inside_an_answer_are_only_text(quoted):
    text = json.dumps({"findings": [finding(evidence=quoted)]})
    for wrapping in ("@", "```json\n@\n```", "<think>Hm.</think>@"):
        assert read(wrapping.replace("@", text)).findings[0].evidence == quoted


@pytest.mark.parametrize(
    "text",
    [
        f'{{"findings": [{ITEM}], "findings": []}}',
        f'{{"findings": [{ITEM}], "\\u0066indings": []}}',
        *(f'{{"{key}": [{ITEM}], "findings": []}}' for key in ("Findings", "findings ", "find\u200bings", "issues")),
        f'{{"findings": [{ITEM[:-1]}, "severity": "low"}}]}}',
        f'{{"findings": [{ITEM[:-1]}, "Severity": "low"}}]}}',
        '{"findings": [], "Requests": [{"kind": "read", "path": "app.py"}]}',
        f'{{"findings": [], "result": {{"review": {FOUND}}}}}',
        f"<think>{FOUND}</think>{CLEAN}",
        f"<think>```json\n{FOUND}\n```</think>```json\n{CLEAN}\n```",
        f"Perhaps {FOUND}</think>{CLEAN}",
        f"<think>Hm.</think><think>{FOUND}</think>{CLEAN}",
    ],
)
def test_an_answer_that_could_be_read_in_two_ways_is_malformed(text):
    with pytest.raises(Unusable, match="two ways") as refusal:
        read(text)
    assert refusal.value.kind == "malformed"


@pytest.mark.parametrize(
    "text",
    [
        FOUND + CLEAN,
        f"{FOUND}\n</think>\n{CLEAN}",
        f"```json\n{FOUND}\n```\n```json\n{CLEAN}\n```",
        f"```json\n{CLEAN}\n```\nBut line 6 divides by zero.",
        f"Line 6 divides by zero.\n```json\n{CLEAN}\n```",
        f"```json\n{CLEAN}",
        f"<think>{CLEAN}",
        f"<think>{CLEAN}</think>",
        f"<think>Hm.</think>{FOUND}</think>{CLEAN}",
        f"[{CLEAN}]",
        FOUND[:-1],
        '{"findings": [],}',
        "[" * 5000,
    ],
)
def test_nothing_is_repaired_or_picked_out(text):
    with pytest.raises(Unusable):
        read(text)


def test_two_rulings_on_one_id_are_malformed_unless_they_are_the_same():
    def checks(*statuses):
        return json.dumps({"checks": [{"id": "0a1b2c3d", "status": status} for status in statuses]})

    assert read(checks("open", "open"), Checks).checks[0].status == "open"
    with pytest.raises(Unusable, match="two things of one id"):
        read(checks("open", "resolved"), Checks)


def test_unknown_keys_that_hold_no_answer_are_ignored():
    assert read('{"findings": [], "$schema": "x", "stats": {"files": 2}, "notes": ["Fine."]}').findings == []
    assert read('{"verdict": "stands", "confidence": 0.9}', Challenge).verdict == "stands"


def answer_kinds(base=Answer):
    for kind in base.__subclasses__():
        yield kind
        yield from answer_kinds(kind)


def takes_long_text(field):
    try:
        value = TypeAdapter(field.rebuild_annotation()).validate_python("x" * 1000)
    except ValidationError:
        return False
    return len(value) == 1000


def test_every_item_of_a_list_ends_on_a_short_field():
    """Anthropic warns that an array whose items end in long free text can stop after its first item."""
    for package in ("panel", "repair"):
        for module in pkgutil.walk_packages([f"{reviewer.__path__[0]}/{package}"], f"reviewer.{package}."):
            import_module(module.name)
    lists = (field.annotation for kind in answer_kinds() for field in kind.model_fields.values())
    items = {get_args(each)[0] for each in lists if get_origin(each) is list} & set(answer_kinds())

    assert {"Reported", "Check"} <= {item.__name__ for item in items}
    assert [item.__name__ for item in items if takes_long_text([*item.model_fields.values()][-1])] == []
