from dataclasses import replace

import pytest

from reviewer.context.imports import import_spans
from reviewer.context.syntax import outline_of
from reviewer.domain.change import FileChange, Hunk, Line
from tests.context.test_surroundings import body, context, text_of
from tests.support.memory import subject_of


def imports_of(path, text, changed="changed"):
    """All the imports that are offered when the diff shows only a new last line."""
    last = text.count("\n") + 1
    file = FileChange(path, path, "modified", (Hunk((Line("+", changed, last, last),)),))
    outline = outline_of(path, f"{text}{changed}\n")
    everything, _ = import_spans(file, outline, {last})
    return "\n".join(outline.lines[number - 1] for number in everything.lines)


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
    assert imports_of(path, f"{imports}\n{other}\n") == imports


def test_an_import_inside_the_changed_function_is_shown_with_it():
    assert imports_of("a.py", "def f():\n    x = 1\n    import os\n", "    os.x") == "def f():\n    import os"


def test_of_many_imports_those_that_the_change_uses_stay_and_the_heading_says_that_more_exist():
    old = "".join(f"from package_{n} import name_{n}\n" for n in range(1_000))

    (snippet,) = context(subject_of({"a.py": old}, {"a.py": old + "name_700()\n"}))

    assert (snippet.text, snippet.why) == ("from package_700 import name_700", "some of its imports")


def test_imports_are_shown_once_and_for_a_later_hunk_alone(propose):
    old = f"import os\nimport re\ndef run():\n{body(40)}"
    subject = propose({"a.py": old}, {"a.py": old.replace("re\n", "sys\n").replace("= 35", "= json.loads()")})
    (file,) = subject.change.files
    later = [replace(file, hunks=file.hunks[1:])]
    assert text_of(context(subject, files=later)).count("import os\nimport sys") == 1
    assert "import" not in text_of(context(subject))
    assert context(subject, 0, later) == ()


def test_a_file_that_only_gathers_exports_is_no_context():
    barrel = "".join(f"export {{ f{n} }} from './f{n}';\n" for n in range(20)) + "export { pay } from './pay';\n"
    pay = "export function pay(a) {}\n"
    base = {"index.ts": barrel, "pay.ts": pay}
    head = {"index.ts": "export * from './new';\n" + barrel, "pay.ts": pay.replace("a)", "b)")}

    assert context(subject_of(base, head)) == ()
