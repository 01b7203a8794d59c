from hypothesis import given
from hypothesis import strategies as st

from reviewer.config.model import Config
from reviewer.domain.change import Change, FileChange, Hunk, Line
from reviewer.planning.chunks import pack
from reviewer.planning.passages import passages_of

rows = st.lists(st.tuples(st.sampled_from(" +-"), st.text("abc ", max_size=60)), min_size=1, max_size=60)
files = st.dictionaries(st.sampled_from(["a.py", "a_test.py", "auth/b.go", "docs/c.md"]), st.lists(rows, max_size=3))


def change_of(files, offset=0):
    def hunk(rows, start):
        return Hunk(tuple(Line(kind, text, start + n, start + n) for n, (kind, text) in enumerate(rows)))

    def file(path, hunks):
        return FileChange(path, path, "modified", tuple(hunk(h, 100 * n + offset) for n, h in enumerate(hunks)))

    return Change(tuple(file(path, hunks) for path, hunks in files.items()))


def changed_lines(files):
    return {(file.path, line) for file in files for kind in "+-" for line in file.lines(kind)}


@given(files, st.integers(200, 2000))
def test_packing_loses_no_line_and_keeps_to_the_budget(files, budget):
    change = change_of(files)
    passages = passages_of(change)
    chunks = pack(passages, Config(chunk_tokens=budget))
    assert sorted(p.id for chunk in chunks for p in chunk.passages) == sorted({passage.id for passage in passages})
    assert changed_lines(file for chunk in chunks for file in chunk.files) == changed_lines(change.files)
    assert all(chunk.tokens <= budget or len(chunk.passages) == 1 for chunk in chunks)


@given(files)
def test_passages_are_blind_to_line_numbers(files):
    assert [p.id for p in passages_of(change_of(files))] == [p.id for p in passages_of(change_of(files, offset=7))]
