import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reviewer.change.comments import without_comments
from reviewer.domain.change import split_lines


@pytest.mark.parametrize(
    ("path", "text", "live"),
    [
        ("a.py", "#assert values\nx = '#é'  # why\n", ["", "x = '#é'"]),
        ("a.py", 'def f():\n    """Says\n    what."""\n    return 1\n', ["def f():", "", "", "    return 1"]),
        ("a.py", 'SQL = """\n# kept\n"""\n', ['SQL = """', "# kept", '"""']),
        ("a.py", 'f"{run()}"\n', ['f"{run()}"']),
        ("a.py", "#!/usr/bin/env python\n#!assert x\n", ["#!/usr/bin/env python", ""]),
        ("a.py", "\ufeff# a\r\nx = 1 # b\r\n\r\n", ["", "x = 1", ""]),
        ("a.c", "#include <a.h>\n/* a\nb */ int *p;\n*p = 1; // c", ["#include <a.h>", "", " int *p;", "*p = 1;"]),
        ("a.ts", "const u = `\n// kept\n`; // a\n'use strict';\n", ["const u = `", "// kept", "`;", "'use strict';"]),
        ("a.tsx", "<p>\n  {/* a */}\n  // text\n</p>;\n", ["<p>", "", "  // text", "</p>;"]),
        ("a.go", "//go:build linux\n// a\npackage a\n", ["//go:build linux", "", "package a"]),
        ("a.rs", "/// a\n#[test]\nfn a() {}\n", ["", "#[test]", "fn a() {}"]),
        ("a.rb", "=begin\nraise\n=end\nputs 1\n", ["", "", "", "puts 1"]),
        ("a.php", "<?php\n#check();\n#[Route]\nfunction a() {}\n", ["<?php", "", "#[Route]", "function a() {}"]),
        ("A.java", "/** a\n * b */\nclass A {}\n", ["", "", "class A {}"]),
        ("a.sh", "#!/bin/sh\n#set -e\necho $# ${a#b} # c\n", ["#!/bin/sh", "", "echo $# ${a#b}"]),
        ("bin/run", "#!/usr/bin/env bash\n#set -e\n", ["#!/usr/bin/env bash", ""]),
        ("a.tf", '#a\n/* b\nc */\nd = "#e" // f\n', ["", "", "", 'd = "#e"']),
        ("a.yml", "#a\nb: c#d # e\nf: |\n  # g\n", ["", "b: c#d", "f: |", "  # g"]),
        ("a.sql", "--a\nselect '--b';\n", ["", "select '--b';"]),
        ("a.sql", "-- a\n-- +goose Up\n-- b\n-- migrate:down\n", ["", "-- +goose Up", "", "-- migrate:down"]),
        ("a.sql", "--changeset a:1\n--rollback drop table b\n", ["--changeset a:1", "--rollback drop table b"]),
        ("a.sql", "--rollback;\n-- rollback later\n/*!50000 drop b */\n", ["", "", "/*!50000 drop b */"]),
        ("a.css", "/* a */\n#id { top: 0 !important }\n", ["", "#id { top: 0 !important }"]),
        ("a.vue", "<!-- a -->\n<script>\n// b\n</script>\n", ["", "<script>", "", "</script>"]),
        ("a.ini", "; a\ncolor = #fff\n", ["", "color = #fff"]),
        ("a.pl", "# a\nmy %b;\n", ["", "my %b;"]),
        ("a.m", "#import <a.h>\n// b\n", ["#import <a.h>", ""]),
        ("Dockerfile.dev", "# syntax=a/b\n# c\nENV d=e#f\n", ["# syntax=a/b", "", "ENV d=e#f"]),
        ("go.mod", "// a\nrequire b.io/c v1.0.0 // indirect\n", ["", "require b.io/c v1.0.0"]),
        ("requirements.txt", "# a\nb==1  # via c\n", ["", "b==1"]),
        (".gitignore", "# a\n!b\n", ["", "!b"]),
        ("README.md", "# Title  \n<!-- a -->\n", ["# Title", "<!-- a -->"]),
        ("AGENTS.md", "```python\n# a\n```\n", ["```python", "# a", "```"]),
        ("a.unknown", "# a\n// b\n", ["# a", "// b"]),
        ("a.py", "", []),
        ("a.css", "a {}\n/* b\nc {}\n", ["a {}", "", ""]),
    ],
)
def test_only_live_code_is_left(path, text, live):
    assert without_comments(path, text) == live


@pytest.mark.parametrize(
    ("path", "line"), [("a.py", "# a\rrun()"), ("a.js", "// a\u2028run()"), ("A.java", r"// \u000a run();")]
)
def test_code_after_a_line_break_that_git_does_not_see_is_live(path, line):
    assert without_comments(path, line) == [line]


def test_a_very_long_line_is_live_or_a_comment_as_a_whole():
    data = "x = `" + "a" * 5000

    assert without_comments("a.js", f"{data}\n// kept\n`;\n// {'b' * 5000}\n") == [data, "// kept", "`;", ""]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.sampled_from(["a.py", "a.tsx", "a.rs", "a.sh", "a.yml", "a.html", "a.erb", "a.json", "Makefile"]),
    st.lists(st.sampled_from([*"#'\"`\n\r\f é😀a{}\\\ufeff", "/*", "*/", "//", "<!--", "-->", '"""'])).map("".join),
)
def test_every_line_keeps_its_number(path, text):
    assert len(without_comments(path, text)) == len(split_lines(text))


def test_a_parsed_language_does_not_import_pygments():
    program = (
        "import sys; from reviewer.change.comments import without_comments;"
        "without_comments('a.py', '# a'); print('pygments' in sys.modules)"
    )

    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
