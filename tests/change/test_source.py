import pytest

from reviewer.change import diff
from reviewer.change.local import local_source
from reviewer.change.objects import FILE_BYTES
from reviewer.change.source import LINE_CHARACTERS
from reviewer.config.model import Config
from reviewer.domain.change import Skipped, Unread
from tests.change.reading import files_of, numbered, texts


def test_a_file_past_the_size_limit_is_unread_and_the_next_is_read(repo):
    repo.write({"big.sql": b"row\n" * (FILE_BYTES // 4 + 1), "small.py": "a\n"})
    with local_source(repo.path, []) as source:
        big, small = source.subject(Config()).change.files
        assert [source.head.read(name) for name in ("big.sql", "small.py")] == [None, "a\n"]
    assert big.excluded == Unread("larger than 20 MB; split it, or list it under `ignore` on the base branch")
    assert texts(small) == ["a"]


def test_a_line_past_the_limit_is_unread_unless_it_is_skipped_or_its_file_deleted(repo):
    fits = "x" * LINE_CHARACTERS
    repo.propose(
        {"gone.js": fits * 3},
        {"fits.js": fits, "long.js": fits + "x", "a.svg": fits + "z", "gone.js": None},
    )
    files = files_of(repo, ignore=["*.svg"])
    assert files["fits.js"].excluded is None
    assert "a line of over 100,000 characters" in files["long.js"].excluded.reason
    assert files["a.svg"].excluded == Skipped("ignored")
    assert (files["gone.js"].excluded, files["gone.js"].hunks) == (None, ())
    assert files["gone.js"].notes == ("lines not shown: has a line of over 100,000 characters",)


@pytest.mark.parametrize(("limit", "value"), [("DIFF_LINES", 100), ("DIFF_BYTES", 1500)])
def test_past_the_diff_limits_the_largest_files_are_unread_and_none_is_cut_short(repo, monkeypatch, limit, value):
    monkeypatch.setattr(diff, limit, value)
    repo.write({"a.py": numbered("a", 500), "b.py": numbered("b", 900), "z.py": numbered("z", 20)})
    files = files_of(repo)
    assert len(texts(files["z.py"])) == 20
    for name in ("a.py", "b.py"):
        assert "the whole diff is past" in files[name].excluded.reason
        assert files[name].hunks == ()
