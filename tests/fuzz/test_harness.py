import pytest

from tests.fuzz.harness import failures

pytestmark = pytest.mark.slow


def read(text):
    while text == "spin":
        pass
    if text == "grow":
        bytearray(10**9)
    if text == "crash":
        raise KeyError(text)
    if text.startswith("refuse"):
        raise ValueError(text)


def test_only_a_result_or_a_one_line_refusal_within_the_caps_passes():
    inputs = ["fine", "refuse", "refuse\nat length", "spin", "grow", "crash"]
    assert [text for _, text in failures(read, inputs, refusal=ValueError, seconds=0.2)] == inputs[2:]
