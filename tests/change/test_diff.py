import json
import os
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reviewer.change.local import local_source
from reviewer.config.model import Config
from reviewer.domain.change import Line, split_lines
from tests.change.reading import files_of, numbered, texts
from tests.support.repos import Repo

AWKWARD = [
    "", " ", "plain", "+plus", "-minus", "--- a/x", "+++ b/x", "@@ -1 +1 @@", "diff --git a/000000000 b/000000000",
    "\\ No newline at end of file", "form\ffeed", "line\u2028separator", "lone\rreturn", "crlf\r", "日本語", "\ttab",
]  # fmt: skip
lines = st.sampled_from([*(text.encode() for text in AWKWARD), b"caf\xe9", numbered("filler", 8).encode()])
contents = st.builds(
    lambda rows, end: b"\n".join(rows) + end, st.lists(lines, max_size=12), st.sampled_from([b"\n", b""])
)
names = st.sampled_from(
    ["a.py", "a b/c.py", "x b/y", 'q"uote', "tab\t", "new\nline", "ü/名.txt", "-o", "back\\n", ":(top)*"]
)
trees = st.dictionaries(names, contents, max_size=6)


def rows(content):
    return split_lines(content.decode(errors="backslashreplace"))


def applied(old, file):
    new, taken = [], 0
    for line in (line for hunk in file.hunks for line in hunk.lines):
        new += old[taken : line.old - 1]
        taken = line.old - 1
        assert line.new == len(new) + 1
        if line.kind != "+":
            assert old[taken] == line.text
            taken += 1
        if line.kind != "-":
            new.append(line.text)
    return new + old[taken:]


@pytest.mark.slow
@settings(max_examples=25)
@given(trees, trees)
def test_the_hunks_turn_the_old_files_into_the_new_ones_and_count_as_git_counts(before, after):
    with TemporaryDirectory() as directory:
        repo = Repo(Path(directory))
        repo.propose(before, dict.fromkeys(before) | after)
        files = files_of(repo, "main..feature").values()
        counts = [row.split("\t")[:2] for row in repo.git("diff", "--numstat", "main", "feature").split("\n") if row]
    rebuilt = {path: rows(content) for path, content in before.items()}
    for file in files:
        old = [] if file.status == "added" else rebuilt.pop(file.old_path)
        rebuilt[file.path] = applied(old, file)
        if file.status == "deleted":
            assert rebuilt.pop(file.path) == []
    assert rebuilt == {path: rows(content) for path, content in after.items()}
    assert sorted(counts) == sorted([str(len(texts(file, "+"))), str(len(texts(file, "-")))] for file in files)


def test_a_rename_shows_only_what_changed_and_a_deletion_its_old_lines(repo):
    body = numbered("line")
    repo.propose(
        {"old.py": body, "same.py": numbered("x"), "gone.py": "bye\n"},
        {"old.py": None, "new.py": body + "end\n", "same.py": None, "moved.py": numbered("x"), "gone.py": None},
    )
    files = files_of(repo)
    assert [(file.path, file.old_path, file.status) for file in files.values()] == [
        ("gone.py", "gone.py", "deleted"),
        ("moved.py", "same.py", "renamed"),
        ("new.py", "old.py", "renamed"),
    ]
    assert list(files["new.py"].lines("+")) == [Line("+", "end", 21, 21)]
    assert files["moved.py"].hunks == ()
    assert files["gone.py"].hunks[0].lines == (Line("-", "bye", 1, 1),)


def test_what_the_lines_cannot_show_is_noted(repo):
    repo.commit({"mode": "a\n", "crlf": "a\n", "newline": "a\n", "bom": "a\n"})
    (repo.path / "mode").chmod(0o755)
    repo.write({"crlf": "a\r\n", "newline": "a", "bom": "\ufeffa\n", "empty": "", "cr": "# a\rb\n", "latin": b"\xe9\n"})
    files = files_of(repo)
    assert {path: file.notes for path, file in files.items()} == {
        "mode": ("mode changed from 100644 (regular file) to 100755 (executable file)",),
        "crlf": ("line endings changed from LF to CRLF",),
        "newline": ("final newline removed",),
        "bom": ("byte order mark added",),
        "empty": ("empty file",),
        "cr": ("holds a lone carriage return, which some languages read as the end of a line",),
        "latin": (
            "encoded in something other than UTF-8, such as Latin-1 or Shift-JIS; "
            "a byte that is not UTF-8 is shown as \\xNN",
        ),
    }
    assert texts(files["crlf"]) == texts(files["bom"]) == ["a"]
    assert not any(file.excluded for file in files.values())


@pytest.mark.parametrize("encoding", ["shift_jis", "gbk", "utf-16", "utf-32"])
def test_an_edit_in_another_encoding_is_seen_and_reads_as_the_tree_reads_it(repo, encoding):
    repo.propose(*({"a.py": f"a = 1\r\nmode = '{word}'\r\n".encode(encoding)} for word in ("許可", "拒否")))
    with local_source(repo.path, []) as source:
        [file] = source.subject(Config()).change.files
        head = split_lines(source.head.read("a.py"))
    assert (file.excluded, file.is_utf8, file.added) == (None, False, {2})
    assert texts(file) == head[1:] != texts(file, "-")


def test_a_conversion_to_utf16_is_noted_and_changes_no_line(repo):
    repo.propose({"a.ps1": "許可\n"}, {"a.ps1": "\ufeff許可\n".encode("utf-16-be")})
    file = files_of(repo)["a.ps1"]
    assert (file.hunks, file.notes) == ((), ("converted to UTF-16", "encoded in UTF-16"))


def test_a_symlink_is_its_target_and_is_never_followed(repo, tmp_path):
    (tmp_path / "outside").write_text("private\n")
    repo.commit({"was_file": "../outside"})
    repo.write({"was_file": None})
    for name in ("link", "was_file"):
        (repo.path / name).symlink_to("../outside")
    with local_source(repo.path, []) as source:
        files = source.subject(Config()).change.files
        assert source.head.read("link") is None
    assert [(file.path, file.kind, texts(file)) for file in files] == [
        ("link", "symlink", ["../outside"]),
        ("was_file", "symlink", ["../outside"]),
    ]


def test_a_submodule_is_its_commit_even_when_the_change_says_to_ignore_it(repo):
    repo.commit({"was_file": "text\n"})
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    repo.git("commit", "-qm", "one")
    repo.write({".gitmodules": '[submodule "lib"]\npath = lib\nurl = ./lib\nignore = all\n'})
    repo.git("add", ".gitmodules")
    for name in ("lib", "was_file"):
        repo.git("update-index", "--cacheinfo", f"160000,{'2' * 40},{name}")
    repo.git("commit", "-qm", "two")
    files = files_of(repo, "HEAD^!")
    assert files["lib"].kind == "submodule"
    assert texts(files["lib"], "-") == [f"Subproject commit {'1' * 40}"]
    assert texts(files["lib"]) == texts(files["was_file"]) == [f"Subproject commit {'2' * 40}"]
    assert texts(files["was_file"], "-") == ["text"]


def test_names_that_are_not_utf8_stay_distinct_readable_and_encodable(repo):
    repo.propose({}, {os.fsdecode(b"caf\xe9.py"): b"one \xff\n", "caf\\xe9.py": "two\n"})
    with local_source(repo.path, []) as source:
        change = source.subject(Config()).change
        assert {file.path: source.head.read(file.path) for file in change.files} == {
            "caf\\xe9.py": "one \\xff\n",
            "caf\\x5cxe9.py": "two\n",
        }
        assert source.head.holding("one") == ["caf\\xe9.py"]
    assert b"caf" in json.dumps(asdict(change), ensure_ascii=False).encode()
