import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reviewer.report.escaping import cell, code_block, code_span, inline, one_line, prose, suggestion_block
from tests.report.rendered import ATTACKS, Page, assert_inert, assert_safe_in_log, hostile

many = settings(max_examples=250)
PROSE_TAGS = {"p", "code", "pre", "ul", "ol", "li"}


@pytest.mark.parametrize("attack", ["@octocat", "[x](//evil.test)", "<img src=x>", "a@evil.test", "$x$", "::error::x"])
def test_the_judge_refuses_unescaped_text(attack):
    with pytest.raises(AssertionError):
        assert_inert(attack, PROSE_TAGS)


@many
@given(hostile)
def test_inline_text_stays_inside_its_bold_and_its_link(text):
    assert_inert(inline(text), {"p", "code"})
    page = assert_inert(f"**a {inline(text)}** [{inline(text)}](/own)", {"p", "code", "strong", "a"}, ["/own"])
    assert page.links == ["/own"]
    assert page.tags.count("strong") == 1 or not inline(text)


@many
@given(hostile, hostile)
def test_a_cell_keeps_its_column(first, second):
    table = f"| a | b | c |\n|---|---|---|\n| {cell(first)} | {cell(second)} | end |"
    page = assert_inert(table, {"table", "thead", "tbody", "tr", "th", "td", "code"})
    assert page.tags.count("td") == 3
    assert "<td>end</td>" in page.html


@many
@given(hostile)
def test_prose_is_inert_and_swallows_nothing_after_it(text):
    assert assert_inert(f"{prose(text)}\n\nend", PROSE_TAGS).html.endswith("<p>end</p>\n")


@many
@given(hostile, hostile)
def test_code_never_leaves_its_delimiters(text, language):
    assert assert_inert(f"{code_block(text, language)}\nend", {"pre", "code", "p"}).words.split() == ["end"]
    assert assert_inert(f"a {code_span(text)} b", {"p", "code"}).words.split() == ["a", "b"]


@many
@given(hostile)
def test_a_suggestion_commits_exactly_its_text_or_is_refused(text):
    if block := suggestion_block(text):
        assert_safe_in_log(block)
        assert "<!--" not in block
        assert Page(block).code[0].removesuffix("\n") == text.removesuffix("\n")


@many
@given(hostile | st.text(st.characters()))
def test_one_line_is_one_harmless_line(text):
    assert_safe_in_log(one_line(text))
    assert "\n" not in one_line(text)
    assert one_line(one_line(text)) == one_line(text)


@many
@given(
    st.text("ab1 \\|*_~[]()<>!#@&:;/.-+=^", max_size=30).filter(lambda text: "://" not in text and "##[" not in text)
)
def test_punctuation_reads_as_it_was_written(text):
    assert Page(inline(text)).text.replace("\u200b", "").strip() == " ".join(text.split())


@pytest.mark.parametrize(
    "text",
    [
        "If user_id is None (e.g. a guest), items[0] fails: it's a 500, not a 404!",
        "Use `a | b` or ``x`y`` when n * m < 10 && k > 2, at 50% of C:\\Users.",
        "권한 검사가 없습니다. 認可チェックがありません。",
        "First.\n\n- one\n- two\n\n1. three\n\n```python\n@cache\ndef f(*args):\n    return '<b>$x$</b>'\n```",
    ],
)
def test_ordinary_writing_is_left_as_it_is(text):
    assert prose(text) == text


def test_an_indented_or_unclosed_fence_is_still_code():
    page = Page(prose("- Do:\r\n  ~~~py\r\n  if a:\r\n      b()\r\n  ~~~\r\nor\r\n```\r\nc()"))
    assert page.code == ["if a:\n    b()\n", "c()\n"]


def test_an_address_is_shown_whole_as_code():
    assert inline("See (https://example.test/a_b?x=1).") == "See (`https://example.test/a_b?x=1`)."


def test_hidden_characters_are_shown_rather_than_dropped():
    assert one_line("a\u202eb\x1b[0m\ud800") == r"a\u202eb\x1b[0m\ud800"


def test_backtick_runs_longer_than_the_parser_counts_do_not_open_the_code():
    text = " @octocat ".join("`" * length for length in range(1, 300))
    assert Page(code_span(text)).words.split() == []
    assert Page(code_block("`" * 300 + "\n@octocat")).words.split() == []


def test_every_attack_is_inert_at_a_line_start_a_list_item_and_in_code():
    for attack in ATTACKS:
        assert_inert(prose(f"a\n{attack}\n\n- {attack}\n\n`{attack}`\n```\n {attack}\n```"), PROSE_TAGS)
