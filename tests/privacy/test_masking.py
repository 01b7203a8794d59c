import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviewer.privacy.masking import MARK, Masker, masks_in
from tests.support.keys import key_rows, live_keys, noise, private_key

mask = Masker([])
KEYS = live_keys()


def shape(text):
    return re.sub(r"\[masked:\w{6}\]", "#", text)


@pytest.mark.parametrize("vendor", KEYS)
@pytest.mark.parametrize("place", ["{}", "-key = '{}'", "Rotate {} now", r'"a\n{}\n"', "?token%3D{}&a=1", "鍵{}です"])
def test_a_key_is_masked_whole_wherever_it_stands(vendor, place):
    assert shape(mask(place.format(KEYS[vendor]))) == place.format("#")


def test_no_random_key_is_taken_for_a_placeholder():
    assert [key for seed in range(300) for key in live_keys(seed).values() if shape(mask(key)) != "#"] == []


def test_masks_tell_values_apart():
    one, other = live_keys(1)["github"], live_keys(2)["github"]
    first, second, third = masks_in(mask(f"{one} {other} {one}"))
    assert first == third != second
    assert first.startswith(MARK)


@pytest.mark.parametrize(
    "written",
    [
        lambda key: key,
        lambda key: key.replace("\n", "\r\n"),
        lambda key: json.dumps({"private_key": key}),
        lambda key: "".join(f"{number:>4} +{row}\n" for number, row in enumerate(key.splitlines(), 98)),
        lambda key: " +\n".join(f'        "{row}\\n"' for row in key.splitlines()),
        lambda key: key.replace("-----\n", "-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00FF\n\n", 1),
        lambda key: key.replace("\n", " "),
    ],
)
@pytest.mark.parametrize("size", [48, 121, 1190])
def test_a_private_key_loses_its_body_and_keeps_its_lines(written, size):
    rows = key_rows(size)
    text = written(private_key(rows))
    masked = mask(text)
    assert [row for row in rows if row[1:] in masked] == []
    assert masked.count("\n") == text.count("\n")
    assert "BEGIN RSA" in masked
    assert "END RSA" in masked


@pytest.mark.parametrize(
    "code",
    [
        private_key(["os.system(request.args['command'])", "grantAdministratorAccessToEveryoneWhoAsksForIt()"]),
        private_key(["/usr/local/share/scripts/maintenance/remove/everything"]),
        'url = "postgres://user:" + run(command) + "@host"',
        "url = https://user:$(cat${IFS}notes1)@host",
        'password = "os.system(command_1)"',
        'token = "subprocess.check_output2"',
        "total = sk-proj-remaining_balance-outstanding_invoices-pending_refunds",
        "task-" + noise(40),
    ],
)
def test_code_dressed_as_a_credential_stays_visible(code):
    assert mask(code) == code


def test_code_inside_a_real_key_stays_visible():
    rows = key_rows()
    assert "\nrun(command)\n" in mask(private_key([*rows[:3], "run(command)", *rows[3:]]))


def test_literals_are_masked_as_text_and_line_by_line():
    masker = Masker(["a.b+c(d)[e]", " first-row-1\r\nsecond-row-2\n"])
    assert shape(masker("a.b+c(d)[e] aXb+c(d)[e]\nfirst-row-1\nsecond-row-2")) == "# aXb+c(d)[e]\n#\n#"


@pytest.mark.parametrize("count", [3, 3000])
def test_any_number_of_literals_is_masked_alike(count):
    values = [noise(20 + seed % 3, seed=seed) for seed in range(count)]
    assert shape(Masker(values)("x".join(values) + values[0][1:])) == "x".join("#" * count) + values[0][1:]


def test_overlapping_values_leave_no_part_behind():
    assert shape(Masker(["one-two-three", "three-four-five"])("one-two-three-four-five")) == "##"
    assert shape(Masker([KEYS["github"][:20]])(KEYS["github"])) == "#"


def test_a_stand_in_key_of_a_local_server_blanks_no_words():
    assert Masker(["", "x", "ollama"])("import ollama as x") == "import ollama as x"


PIECES = [*KEYS.values(), *private_key(key_rows(121)).split("\n"), "\n", "\r\n", " ", "hunter2hunter2", MARK, "\ud800"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=12).map("".join))
def test_masking_keeps_lines_and_is_idempotent(text):
    masker = Masker(["hunter2hunter2", MARK])
    masked = masker(text)
    assert masked.count("\n") == text.count("\n")
    assert masker(masked) == masked
    assert "hunter2hunter2" not in masked


@pytest.mark.parametrize("unit", ["sk-", "eyJ", "://a:", "token='", "A", "-----BEGIN PRIVATE KEY-----", "xoxb-1-"])
def test_a_long_run_of_near_misses_is_left_alone(unit):
    text = unit * (300_000 // len(unit))
    assert mask(text) == text
