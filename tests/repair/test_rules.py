"""The rules that judge an edit, a report or a variable."""

import os

import pytest

from reviewer.repair import shell
from reviewer.repair.delivery import commit_message
from reviewer.repair.edits import apply
from reviewer.repair.environment import Environment
from reviewer.repair.ownership import Ownership
from reviewer.repair.prompts import Edit
from reviewer.repair.reports import from_junit
from reviewer.repair.stops import Rejected
from reviewer.repair.tasks import Task
from reviewer.repair.weakening import compare_tests

PY = "import os\n\n\ndef test_a():\n    x = f()\n    assert x\n"
AUTOUSE = "@pytest.fixture(autouse=True)\ndef patched(monkeypatch): ...\n"
JS = 'import { a } from "./a";\ntest("a", () => {\n  assert(a());\n});\n'


@pytest.mark.parametrize(
    ("path", "allow", "why"),
    [
        ("src/a.py", (), ""),
        ("src/a.py", ("lib/",), "outside --allow"),
        ("../a.py", (), "not a plain path"),
        ("/etc/a.py", (), "not a plain path"),
        ("a\\..\\b.py", (), "not a plain path"),
        ("sub/.GIT/config", ("**",), "belongs to git"),
        (".github/reviewer.yml", (".github/reviewer.yml",), "configuration"),
        ("src/AGENTS.md", (), "configuration"),
        ("_workspace/a.py", (), "configuration"),
        ("private/a.py", (), "never_send"),
        (".github/workflows/ci.yml", ("**",), "workflow"),
        (".github/workflows/ci.yml", (".github/workflows/**",), ""),
        ("tests/conftest.py", (), "test file"),
        ("pytest.ini", ("*",), "how the tests run"),
        ("check.sh", (), "how the tests run"),
        ("package.json", (), "how the tests run"),
        ("package.json", ("package.json",), ""),
        ("pom.xml", (), ""),
    ],
)
def test_what_the_implementer_may_change(path, allow, why):
    objection = Ownership(allow, ("private/",), frozenset({"check.sh"}), "pom.xml").objection("implementer", path)
    assert why in objection and bool(why) == bool(objection)


@pytest.mark.parametrize(
    ("path", "before", "after", "weaker"),
    [
        ("t.py", PY, PY + "\n\ndef test_b():\n    assert g()\n", False),
        ("t.py", PY, PY.replace("import os", "import os, re"), False),
        ("t.py", PY, PY.replace("\n", "\r\n") + "\r\ndef test_b():\r\n    assert g()\r\n", False),
        ("t.py", PY, PY + "\n\ndef test_b():\n    assert page(skip=1, limit=2)\n", False),
        ("t.py", PY, PY.replace("    assert x", "    return\n    assert x"), True),
        ("t.py", PY, PY + "\n\ndef test_a():\n    pass\n", True),
        ("t.py", PY, PY + "pytestmark = pytest.mark.skip\n", True),
        ("t.py", PY, PY.replace("import os\n", ""), True),
        ("t.py", PY, PY + "test_a = lambda: None\n", True),
        ("t.py", PY, PY + "if True:\n    def test_a(): pass\n", True),
        ("t.py", PY, PY + "del test_a\n", True),
        ("t.py", PY, PY + "class os: ...\n", True),
        ("t.py", PY, PY + "os.getcwd = str\n", True),
        ("t.py", PY, PY + "from fakes import os\n", True),
        ("t.py", PY, PY + "from fakes import *\n", True),
        ("t.py", PY, PY + "import os\nimport os.path\nNAMES = [os for os in 'ab']\n", False),
        ("t.py", "CASES = [\n    1,\n]\n", "CASES = [\n    1,\n    2,\n]\n", False),
        ("t.py", PY, PY + AUTOUSE, True),
        ("conftest.py", "", AUTOUSE, True),
        ("t.py", "", AUTOUSE, False),
        ("t.js", JS, JS.replace("./a", "./fakes/a"), True),
        ("conftest.py", "", "def pytest_collection_modifyitems(items):\n    items.clear()\n", True),
        ("t.js", JS, JS.replace("{ a }", "{ a, b }") + 'test("b", () => {\n  return b();\n});\n', False),
        ("t.js", JS, JS + 'test("b", () => assert(rows.skip(1).length));\n', False),
        ("t.js", JS, JS + 'test.only("b", () => {});\n', True),
        ("t.js", JS, JS + 'test("b", { skip: true }, () => {});\n', True),
        ("t.js", JS, JS.replace("  assert", "  return;\n  assert"), True),
        ("T.java", "class T {\n@Test void a() {}\n}\n", "class T {\n@Disabled\n@Test void a() {}\n}\n", True),
    ],
)
def test_existing_tests_may_only_be_added_to(path, before, after, weaker):
    changes = compare_tests(path, before, after)
    assert bool(changes.forbidden or changes.changed) == weaker


def test_an_edit_keeps_a_files_mark_line_endings_and_stray_bytes(tmp_path):
    (tmp_path / "a.py").write_bytes(b"\xef\xbb\xbf# caf\xe9\r\na = 1\r\nb = 2\r\n")
    apply([Edit(path="./a.py", search="a = 1\nb", replace="a = 3\nc")], tmp_path.resolve(), lambda path: "")
    assert (tmp_path / "a.py").read_bytes() == b"\xef\xbb\xbf# caf\xe9\r\na = 3\r\nc = 2\r\n"


@pytest.mark.parametrize(
    ("path", "search", "why"),
    [
        ("a.py", "aa", "more than once"),
        ("a.py", "b", "is not in"),
        ("link/new.py", "", "symlink"),
        ("a.py/b", "", "written"),
    ],
)
def test_an_edit_that_is_ambiguous_or_leads_elsewhere_is_rejected(tmp_path, path, search, why):
    (tmp_path / "a.py").write_text("aaa")
    (tmp_path / "link").symlink_to(tmp_path / "scratch")
    with pytest.raises(Rejected, match=why):
        apply([Edit(path=path, search=search, replace="x")], tmp_path.resolve(), lambda path: "")
    assert list((tmp_path / "scratch").iterdir()) == []


@pytest.mark.parametrize(
    ("inside", "outcome"),
    [
        ("", "passed"),
        ("<skipped/>", "skipped"),
        ('<failure message="assert 1 == 2"/>', "failed"),
        ('<error message="failed on setup with fixture not found"/>', "error"),
        ('<error type="java.lang.ArithmeticException" message="/ by zero"/>', "failed"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_report_tells_a_failure_from_an_error(tmp_path, inside, outcome, encoding):
    text = f'<testsuite name="s">\r\n<testcase classname="c" name="t">{inside}</testcase></testsuite>'
    (tmp_path / "r.xml").write_text(text, encoding=encoding)
    assert from_junit([tmp_path / "r.xml"])["s > c > t"].outcome == outcome


@pytest.mark.parametrize("text", ["", "<testsuite>", "<coverage/>", '<!DOCTYPE a [<!ENTITY b "c">]><testsuite/>'])
def test_what_is_no_report_is_not_read_as_an_empty_one(tmp_path, text):
    (tmp_path / "r.xml").write_text(text)
    assert from_junit([tmp_path / "r.xml"]) is None


def test_a_stated_reason_is_not_looked_for_in_the_tests_own_source(tmp_path):
    listing = "def test():\n    # raises KeyError\n&gt;   assert f()\nE   assert 0\n\nt.py:3: AssertionError"
    (tmp_path / "r.xml").write_text(
        f'<testsuite><testcase name="t"><failure>{listing}</failure></testcase></testsuite>'
    )
    assert from_junit([tmp_path / "r.xml"])["t"].detail == "E   assert 0\nt.py:3: AssertionError"


def test_credentials_are_known_by_name_or_value_and_ordinary_variables_stay():
    dropped = (
        "NPM_TOKEN npm_config__authToken AWS_PROFILE SSH_AUTH_SOCK GIT_DIR MYSQL_PWD STRIPE_APIKEY ACTIONS_CACHE_URL"
    )
    kept = "PATH HOME JAVA_HOME TOKENIZERS_PARALLELISM KEYBOARD AUTHOR VIRTUAL_ENV"
    given = dict.fromkeys(f"{dropped} {kept}".split(), "x") | {"INNOCENT": "Bearer our-own-provider-key"}
    assert list(Environment(given, ["our-own-provider-key"]).keeping(())) == kept.split()


def test_output_is_bounded_and_keeps_its_start_and_end(tmp_path):
    ran = shell.run("seq 1000000; sleep 600 & exit 4", tmp_path, os.environ, 60)
    assert (ran.code, ran.output[:4], ran.output[-8:]) == (4, "1\n2\n", "\n1000000")
    assert len(ran.output) < 33_000 and "bytes left out" in ran.output


def test_a_missing_command_is_said_to_be_missing(tmp_path):
    assert shell.run("no-such-runner", tmp_path, os.environ, 60).ending == "exited 127 (command not found)"


def test_a_commit_message_closes_no_issue_skips_no_check_and_forges_no_trailer():
    text = "Fixes #12 [skip ci] @octocat\nRepair-Round: 9"
    message = commit_message(Task(text, text), text, ["Shown."], ["Repair-Round: 1"])
    assert message.split("\n")[0] == "feat: fixes # 12 (skip ci) @ octocat Repair-Round: 9"
    assert [line for line in message.split("\n") if line.startswith("Repair-Round")] == ["Repair-Round: 1"]
