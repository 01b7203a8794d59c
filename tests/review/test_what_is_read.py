"""What the models are shown of repeated edits and other encodings, through the whole command."""

from tests.support.reviews import bug, found


def test_a_rename_is_folded_on_record_and_a_finding_in_a_folded_hunk_still_blocks(reviews):
    def files(name):
        return {f"m{n:02}.js": f"function mean(values) {{\n  return {name}(values) / {n}\n}}\n" for n in range(12)}

    reviews.repo.propose(files("old_sum"), files("new_sum"))
    reviews.script(discover=found(bug(path="m11.js", line=2, evidence="return new_sum(values) / 11")))
    result = reviews.run()
    prompt = reviews.calls("discover")[0].text
    assert prompt.count("the name `old_sum` becomes `new_sum`") == 1
    assert "new_sum(values) / 11" not in prompt
    assert any(note.startswith("Folded 9 hunks") for note in result["receipt"]["notes"])
    assert result["receipt"]["gate_status"] == "blocked"


def test_a_suggestion_in_a_shift_jis_file_is_not_one_to_click(reviews):
    reviews.repo.propose(*({"a.js": f"mode = '{word}';\nrun(1);\n".encode("shift_jis")} for word in ("許可", "拒否")))
    quoted = "mode = '\\x8b\\x91\\x94\\xdb';"
    reviews.script(discover=found(bug(path="a.js", line=1, end_line=1, evidence=quoted, suggestion="mode = 'x';")))
    [finding] = reviews.run()["findings"]
    assert (finding["evidence"], finding["suggestion_applies"]) == (quoted, False)
