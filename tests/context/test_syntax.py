import pytest

from reviewer.context.syntax import outline_of, parses


@pytest.mark.parametrize(
    ("path", "good", "bad"),
    [
        ("a.py", "def f():\n    return '\\d'\n", "def f():\nreturn 1\n"),
        ("a.js", "const a = <b>{1}</b>;\n", "const a = (1;\n"),
        ("a.ts", "let a = <T>(b);\n", "let a: = 1;\n"),
        ("a.tsx", "const a: B = <b />;\n", "const a = <b>;\n"),
        ("a.go", "package a\nfunc f() {}\n", "package a\nfunc f() {\n"),
        ("A.java", "class A { int f() { return 1; } }", "class A { int f() { return 1 } }"),
        ("a.kt", "fun f() {\n  g(1)\n}\n", "fun f() {\n  g(1\n}\n"),
        ("a.rb", "def f\n  1\nend\n", "def f\n  1\n"),
        ("a.rs", "fn f() { g(1); }", "fn f() { g(1; }"),
        ("A.cs", "class A { void F() { G(); } }", "class A { void F() { G() } }"),
        ("a.php", "<?php f(1);", "<?php f(1;"),
        ("a.c", "int f() { return 1; }", "int f() { return 1 }"),
        ("a.CPP", "class A {};", "class A {"),
        ("a.json", '{"a": 1}', '{"a": 1,}'),
        ("a.toml", "a = 1", "a = "),
        ("a.yml", "a: !Ref b\n---\nc: 1", "a: [b"),
    ],
)
def test_broken_code_is_told_from_sound_code(path, good, bad):
    assert (parses(path, good), parses(path, bad)) == (True, False)


@pytest.mark.parametrize("path", ["a.sql", "Dockerfile", "README.md"])
def test_other_languages_are_unknown(path):
    assert parses(path, "(") is None


def test_a_statement_that_would_exhaust_the_parser_is_read_as_text():
    text = "int helper(int a) {\n}\nx = " + "a<\n" * 2_000
    assert parses("a.cpp", text) is None
    assert [found.name for found in outline_of("a.cpp", text).definitions] == ["helper"]
    assert parses("a.cpp", "bool x = a < b;\n" * 2_000)
