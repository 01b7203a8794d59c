from dataclasses import replace

import pytest

from reviewer.context.imports import MAX_IMPORT_TOKENS, import_snippets
from reviewer.context.syntax import outline_of
from reviewer.domain.change import FileChange, Hunk, Line
from tests.context.test_surroundings import body, context, text_of


def imports_of(path, text, changed="changed"):
    """The import snippets when the diff shows only a new last line."""
    last = text.count("\n") + 1
    file = FileChange(path, path, "modified", (Hunk((Line("+", changed, last, last),)),))
    return import_snippets([(file, outline_of(path, f"{text}{changed}\n"))], {path: {last}})


@pytest.mark.parametrize(
    ("path", "imports", "other"),
    [
        ("a.py", "import os\n\nfrom a import (\n    b,\n)", '"""\nimport prose\n"""\nopen("f")'),
        ("a.py", "if TYPE_CHECKING:\n    from a import B", "def unchanged():\n    import local\n"),
        ("a.ts", "import './setup';\nimport {\n  a,\n} from 'a';\nconst b = require('b');", "important();"),
        ("a.go", 'import (\n\t"os"\n\n\t_ "embed"\n)', "func f() {\n\trequire.Equal()\n}"),
        ("A.java", "import static a.B.*;", "class A {}"),
        ("a.kt", "import a.B", "val x = 1"),
        ("a.rb", "require 'json'\nrequire_relative 'b'", "puts 1"),
        ("a.rs", "extern crate a;\nmod b;\nuse c::{\n    D,\n};", "fn f() {}"),
        ("A.cs", "using System;", "class A {}"),
        ("a.cpp", "#include <map>\nusing namespace std;", "int x = 1;"),
        ("a.swift", "import UIKit\n@testable import App", "let source = 1"),
        ("a.scala", "import a.{\n  B\n}", "val x = 1"),
        ("a.ex", "alias A.B\nuse GenServer", "def f, do: 1"),
        ("a.m", '#import "A.h"', "int x;"),
        ("a.dart", "import 'a.dart';", "var x = 1;"),
        ("a.lua", 'local a = require("a")', "print(1)"),
        ("a.sh", "source ./lib.sh\n. ./more.sh", "echo 1"),
        ("a.sol", 'import "./A.sol";', "require(x > 0);"),
        ("a.vue", "import {\n  ref,\n} from 'vue'", "const x = 1"),
    ],
)
def test_imports_are_found_in_every_language(path, imports, other):
    assert text_of(imports_of(path, f"{imports}\n{other}\n")) == imports


def test_an_import_inside_the_changed_function_is_shown_with_it():
    assert text_of(imports_of("a.py", "def f():\n    x = 1\n    import os\n", "    os.x")) == "def f():\n    import os"


def test_past_the_limit_the_imports_that_the_change_uses_stay_and_the_heading_says_that_more_exist():
    many = "".join(f"from package_{n} import name_{n}\n" for n in range(MAX_IMPORT_TOKENS // 5))
    (snippet,) = imports_of("a.py", many, "name_700()")
    assert snippet.text == "from package_700 import name_700"
    assert "1199 more lines are not shown" in snippet.why


def test_imports_are_shown_once_under_the_tightest_budget_and_for_a_later_hunk_alone(propose):
    old = f"import os\nimport re\ndef run():\n{body(40)}"
    subject = propose({"a.py": old}, {"a.py": old.replace("re\n", "sys\n").replace("= 35", "= json.loads()")})
    (file,) = subject.change.files
    later = [replace(file, hunks=file.hunks[1:])]
    assert [(s.line, s.text) for s in context(subject, 1, later)] == [(1, "import os\nimport sys")]
    assert text_of(context(subject, files=later)).count("import os") == 1
    assert "import" not in text_of(context(subject))
    assert context(subject, 0, later) == ()
