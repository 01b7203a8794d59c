import pytest

from reviewer.config.model import Config
from tests.support.keys import live_keys


def hits(analysis):
    assert analysis.failures == ()
    return {(claim.path, claim.line, claim.rule, claim.severity) for claim in analysis.claims}


def test_only_added_lines_are_reported_with_their_code(analyzed):
    old = "def old(items=[]):\n    return items\n"
    new = 'def find(db, name):\n    db.execute(f"SELECT * FROM users WHERE name = {name}")\n    return rsult\n'
    analysis = analyzed({"app.py": old + new}, base={"app.py": old})
    assert hits(analysis) == {("app.py", 4, "S608", "medium"), ("app.py", 5, "F821", "high")}
    assert analysis.ran == ("credentials", "ruff")
    injection = next(claim for claim in analysis.claims if claim.rule == "S608")
    assert (injection.topic, injection.cwe, injection.category) == ("sql injection", "CWE-89", "security")
    assert injection.evidence == new.split("\n")[1]
    assert injection.url.startswith("https://docs.astral.sh/ruff/rules/")


def test_the_change_cannot_configure_or_silence_its_judge(analyzed, monkeypatch):
    monkeypatch.setenv("RUFF_OUTPUT_FILE", "elsewhere.json")
    analysis = analyzed(
        {
            "ruff.toml": 'exclude = ["*"]\n',
            ".gitignore": "*.pyc\n",
            "a.py": "print(missing)  # noqa: F821\n",
            "b.py": "# ruff: noqa\nprint(missing)\n",
            "c.py": "# ruff: disable[F821]\nprint(missing)  # ruff: ignore[F821]\n",
        }
    )
    assert hits(analysis) == {("a.py", 1, "F821", "high"), ("b.py", 2, "F821", "high"), ("c.py", 2, "F821", "high")}


def test_a_suppressed_debatable_hit_is_kept_with_little_confidence(analyzed):
    marked, plain = analyzed({"a.py": "eval(input())  # noqa: S307\neval(input())\n"}).claims
    assert marked.confidence < 0.7 < plain.confidence


def test_odd_names_and_line_endings_keep_their_place(analyzed):
    files = {
        "--fix.py": "print(missing)\n",
        "a b/日本.py": "\ufeffx = 1\r\nprint(missing)\r\n",
        "latin.py": b"# coding: latin-1\nprint('\xe9', missing)",
        "feed.py": "# a\x0cb\u2028c\nprint(missing)\n",
        "return.py": "x = 1\ry = x\nprint(missing)\n",
    }
    assert hits(analyzed(files)) == {(path, 1 if path == "--fix.py" else 2, "F821", "high") for path in files}


def test_a_file_that_stops_parsing_is_one_finding_even_if_the_error_shows_elsewhere(analyzed):
    old = "def f():\n    a = (1)\n    b = 2\n    return a, b\n"
    assert hits(analyzed({"a.py": old.replace("(1)", "(1")}, base={"a.py": old})) == {
        ("a.py", 2, "invalid-syntax", "high")
    }


def test_code_that_is_not_meant_to_run_as_it_is_does_not_block(analyzed):
    base = {"legacy.py": 'print "a"\n', "build.py": "env.add('a')\n"}
    head = {
        "legacy.py": 'print "a"\nprint "b"\n',
        "build.py": "env.add('a')\nenv.add('b')\n",
        "old.py": '#!/usr/bin/env python2\nprint "a"\n',
        "skeleton.py": "{% if tests %}\nimport pytest\n{% endif %}\n",
        "{{cookiecutter.name}}/app.py": "import {{ name }}\n",
        "project_template/app.py": "import $name\n",
        "tests/data/cases/broken.py": "def (:\n",
        "tests/test_shell.py": "eval(input())\n",
        "testing/compare.py": "import pytest\ndef check(a=[]):\n    with pytest.raises(TypeError):\n        a < 1\n",
        "clear.py": "import os\nimport pdb\nos.system('clear')\n",
        "types.pyi": "def f() -> Missing: ...\n",
        "pkg/__init__.py": "__all__ = ['child']\nprint(__path__)\n",
        "modern.py": "type Pair[T] = tuple[T, T]\ntry:\n    pass\nexcept* OSError:\n    pass\n",
        "third_party/lib/setup.py": 'print "a"\n',
        "skipped/a.py": "print(missing)\n",
    }
    assert hits(analyzed(head, base, Config(ignore=("skipped/",)))) == {
        ("build.py", 2, "F821", "medium"),
        ("old.py", 2, "invalid-syntax", "medium"),
        ("skeleton.py", 1, "invalid-syntax", "medium"),
        ("third_party/lib/setup.py", 1, "invalid-syntax", "medium"),
    }


@pytest.mark.parametrize(
    "code",
    [
        'def f(a: "Missing") -> None: ...\n',
        "import sys\nif sys.version_info[0] == 2:\n    text = unicode\n",
        "from __future__ import annotations\ndef f(a: Missing): ...\n",
        "def f(self):\n    self.a: Missing = 1\n",
        "globals().update(a=1)\nprint(a)\n",
        "def greet():\n    return _('Hello')\n",
        "import pytest\nwith pytest.raises(NameError):\n    missing()\n",
    ],
)
def test_an_undefined_name_that_may_never_raise_does_not_block(analyzed, code):
    assert [claim.severity for claim in analyzed({"a.py": code}).claims] == ["medium"]


def test_a_fault_that_need_not_raise_is_said_once_and_does_not_block(analyzed):
    files = {
        "a.py": "try:\n    input()\nexcept ValueError or EOFError:\n    pass\n",
        "b.py": "class B(dict):\n    def __init__(self):\n        return super().__init__()\n",
    }
    assert hits(analyzed(files)) == {("a.py", 3, "B030", "medium"), ("b.py", 3, "PLE0101", "medium")}


def test_an_excused_use_does_not_hide_one_that_raises(analyzed):
    analysis = analyzed({"a.py": 'def f(a: "Missing"):\n    return Missing(), Missing\ndef g(a: Absent): ...\n'})
    assert hits(analysis) == {("a.py", 1, "F821", "medium"), ("a.py", 2, "F821", "high"), ("a.py", 3, "F821", "high")}


def test_repeats_of_one_rule_in_a_file_are_folded(analyzed):
    claims = analyzed({"a.py": "eval(input())\n" * 6}).claims
    assert [claim.line for claim in claims] == [1, 2, 3]
    assert claims[-1].body.endswith("also applies at lines 4, 5, 6.")


def test_a_key_in_a_message_is_masked(analyzed):
    token = live_keys()["github"]
    analysis = analyzed({"a.py": f"print({token})\n"})
    assert {claim.role for claim in analysis.claims} == {"credentials", "ruff"}
    assert token not in repr(analysis.claims)


def test_python_that_a_host_runs_with_its_own_names_or_syntax_does_not_block(analyzed):
    hosted = {
        "workflow/scripts/log.py": "sys.stderr = open(snakemake.log[0], 'w')\n",
        "jobs/load.py": "# Databricks notebook source\n# MAGIC %run ./shared\nload_table('a')\n",
        "jobs/glue.py": "frame = spark.read.json(sc.parallelize([]))\n",
        "explore.py": "# %%\n%matplotlib inline\nfiles = !ls\n",
        "install.py": "!pip install pandas\n",
        "fetch.py": "# %%\nimport asyncio\nawait asyncio.sleep(1)\n",
        "firmware/extra.py": 'Import("env")\nenv.Append(A=1)\n',
        "test/lit.cfg.py": "config.name = 'a'\n",
        "ghidra/list.py": "# @category Analysis\nprint(getFunctionAt(toAddr(0)))\n",
        "python_scripts/lights.py": "hass.services.call('light', data.get('a'))\n",
        "skins/view.py": "##parameters=a\nreturn context.title\n",
        "game.py": "import pgzrun\ndef draw():\n    screen.clear()\n",
        "rules/align.py": 'rule align:\n    input: "a"\n',
        "defs.py": 'load("a", "b")\nb(name="c")\n',
        "bundle.py": "a = Analysis(['app.py'])\nPYZ(a.pure)\n",
        "version.py": "MAJOR = @VERSION_MAJOR@\n",
        "plugins/new.py": "host_api.register('b')\n",
        "service/app.py": "print(declared)\n",
    }
    base = {
        "plugins/old.py": "host_api.register('a')\nprint(os.sep)\n",
        "service/setup.cfg": "[flake8]\nbuiltins =\n    other,\n    declared\nmax-line-length = 99\n",
    }
    mistakes = {
        "workflow/scripts/typo.py": "print(snakemake.input[0], rsult)\n",
        "slip.py": "# %%\nprint((1)\n",
        "plain.py": "import asyncio\nawait asyncio.sleep(1)\n",
        "plugins/forgot.py": "print(os.sep)\n",
        "elsewhere/new.py": "host_api.register('b')\n",
        "own/app.py": "print(declared)\n",
    }
    claims = analyzed(hosted | mistakes | {"own/.flake8": "[flake8]\nbuiltins = declared\n"}, base).claims
    assert {claim.path for claim in claims if claim.severity == "high"} == mistakes.keys()
    assert {claim.path for claim in claims if claim.severity == "medium"} >= hosted.keys()


def test_a_name_that_only_a_host_uses_is_not_reported(analyzed):
    files = {"plot.py": "print(snakemake.input[0])\n", "web.py": "def run():\n    return __salt__['cmd.run']('ls')\n"}
    assert hits(analyzed(files)) == set()


def test_a_character_that_ends_in_a_backslashs_byte_is_no_syntax_error(analyzed):
    assert analyzed({"a.py": '# coding: shift_jis\nB = "表"\n'.encode("shift_jis")}).claims == ()
