from dataclasses import replace

import pytest

from reviewer.domain.change import Change
from reviewer.history.later_fixes import Lines, follow, is_fix
from tests.support.memory import subject_of

BEFORE = "a\nb\nbug\nc\nd\n"


@pytest.mark.parametrize(
    ("later", "numbers", "edited"),
    [
        ("a\nb\nmended\nc\nd\n", {3}, True),
        ("new\na\nb\none\ntwo\nc\nd\n", {4, 5}, True),
        ("a\nb\nguard\nbug\nc\nd\n", {4}, True),
        ("a\nb\nbug\nclose\nc\nd\n", {3}, True),
        ("a\nb\nc\nd\n", set(), True),
        ("a\nb\n    bug\nc\nd\n", {3}, False),
        ("a\nb\n\nbug\nc\nd\n", {4}, False),
        ("a\nB\nbug\nC\nd\n", {3}, False),
        ("new\na\nb\nbug\nc\n", {4}, False),
        ("bug\nc\nd\n", {1}, False),
    ],
)
def test_a_line_is_followed_through_an_edit(later, numbers, edited):
    change = subject_of({"a.py": BEFORE}, {"a.py": later}).change
    assert follow(Lines("a.py", frozenset({3})), change) == (("a.py", numbers), edited)


def test_a_line_is_followed_through_a_rename():
    change = subject_of({"a.py": BEFORE}, {"b.py": BEFORE}).change
    assert follow(Lines("a.py", frozenset({3})), change) == (("b.py", {3}), False)


@pytest.mark.parametrize(
    "subject",
    ["fix: empty list", "Fixed #12 -- crash", 'Revert "feat: mean"', "Fix a crash when the docs are empty", "hotfix"],
)
def test_a_fix(subject):
    assert is_fix(subject, Change(()))


@pytest.mark.parametrize("subject", ["修复空列表", "Corrige la moyenne", "Absturz behoben", "🐛 Guard the mean"])
def test_a_fix_in_other_words(subject):
    assert is_fix(subject, Change(()))


@pytest.mark.parametrize("subject", ["Add a prefix", "fix: typo", "fix(docs): wording", "Fix flaky test", "ci: fix"])
def test_no_fix(subject):
    assert not is_fix(subject, Change(()))


def test_a_merge_is_a_fix_by_its_first_commit_and_not_by_those_that_answer_its_review():
    change = Change((), commits=("Fix the mean", "Add a median"))
    assert is_fix("Merge pull request #4 from ann/patch-1", change)
    assert not is_fix("Merge pull request #4 from ann/patch-1", replace(change, commits=change.commits[::-1]))
