import pytest

from tests.context.test_surroundings import body, context, text_of


def callers_of(name, count):
    return {
        f"{name}_{n}.py": f"from lib import {name}\n{name}(\n{body(8).replace(chr(10), ',' + chr(10))})\n"
        for n in range(count)
    }


def test_a_tight_budget_gives_every_call_line_before_any_arguments(propose):
    subject = propose({"lib.py": "def pay(a): ...\n", **callers_of("pay", 8)}, {"lib.py": "def pay(b): ...\n"})
    assert text_of(context(subject, 300)).count("pay(") == 8
    assert text_of(context(subject)).count("step_7") == 8


def test_callers_of_a_real_signature_change_come_before_those_of_new_annotations(propose):
    base = {"lib.py": "def ask(a): ...\ndef pay(a): ...\n", **callers_of("ask", 8), **callers_of("pay", 8)}
    subject = propose(base, {"lib.py": "def ask(a: int): ...\ndef pay(a, b): ...\n"})
    tight = text_of(context(subject, 300))
    assert tight.count("ask(") < tight.count("pay(") == 8
    assert text_of(context(subject)).count("ask(") == 8


@pytest.mark.parametrize(
    ("old", "new", "what"),
    [
        (
            "def pay(a, b=1):\n    pass",
            "def pay(\n    a: int,\n    b: int = 1,\n) -> None:  # x\n    pass",
            "annotations",
        ),
        ("pay = make()", "pay: Payer = make()", "annotations"),
        ("def pay(a='r'):\n    pass", "def pay(a: str = 'w'):\n    pass", "signature"),
        ("def pay(a):\n    pass", "async def pay(a: int):\n    pass", "signature"),
        ("def pay(a):\n    pass", "def pay(a: int int):\n    pass", "signature"),
    ],
)
def test_a_change_is_told_from_an_annotation(propose, old, new, what):
    subject = propose({"lib.py": f"{old}\n", "app.py": "from lib import pay\npay(1)\n"}, {"lib.py": f"{new}\n"})
    assert [f"whose {what} change" in s.why for s in context(subject) if "pay(1)" in s.text] == [True]


@pytest.mark.parametrize(("name", "shown"), [("save", 0), ("sync", 4), ("reprice", 20)])
def test_unrelated_uses_of_a_common_method_get_a_few_lines_and_real_ones_all(propose, name, shown):
    cart = f"class Cart:\n    def {name}(self): ...\n"
    uses = {f"m{n}.py": f"import lib\ndef f(row):\n    AROUND = 1\n    row.{name}()\n" for n in range(20)}
    base = {"lib.py": cart, "app.py": f"def g(cart):\n    cart.{name}(REAL)\n", "disk.py": "def sync(): ...\n"}
    text = text_of(context(propose(base | uses, {"lib.py": cart.replace("self", "self, now")})))
    assert "REAL" in text
    assert text.count(f"row.{name}()") == shown
    assert ("AROUND" in text) == (name == "reprice")
