import unicodedata

import pytest

from reviewer.consensus.kinds import kinds
from reviewer.consensus.similarity import wording
from reviewer.consensus.terms import words


@pytest.mark.parametrize(
    ("text", "variant"),
    [
        ("closes the cursor", "Cursors are closed"),
        ("getUserName", "get_user_name"),
        ("HTTPServer.start", "http server start"),
        ("커서를 닫지", "커서가 닫지"),
        ("값을 검증", "값은 검증하지"),
        ("커넥션 누수", unicodedata.normalize("NFD", "커넥션 누수")),
        ("userがサーバーに接続", "ｕｓｅｒはｻｰﾊﾞへ接続する"),
    ],
)
def test_grammar_and_spelling_style_do_not_change_the_terms(text, variant):
    assert len(wording(text, on_a_line=False)) > 1
    assert wording(text, on_a_line=False) == wording(variant, on_a_line=False)


def test_on_a_line_code_counts_less_than_prose():
    stress = wording("loadCart(row) drops `tax` from loadCart", on_a_line=True)
    assert stress == {"load": 0.5, "cart": 0.5, "row": 0.5, "tax": 0.5, "drop": 1.0}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Off-by-one", ["bounds"]),
        ("The errors are ignored", ["swallowed error"]),
        ("메모리누수가 있습니다", ["resource leak"]),
        ("メモリリークとデッドロック", ["deadlock", "resource leak"]),
        ("race_id is traced", []),
    ],
)
def test_kinds_of_defect_are_recognised(text, named):
    assert kinds(text, words(text)) == named
