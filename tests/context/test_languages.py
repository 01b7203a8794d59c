"""In each language, `charge` gains a parameter and calls `tax`, which has a namesake that is not the one meant."""

import pytest

FILLER = "\n" * 8

# The changed file, the definition that it calls, the namesake, and the caller. ARGS and CALL are what change.
LANGUAGES = {
    "python": {
        "shop/bill.py": "from lib.rates import tax as levy\ndef charge(ARGS):\n    ENCLOSING = 1~    CALL\n",
        "lib/rates.py": "def tax(n):\n    return RIGHT\n",
        "shop/zoo.py": "def tax(n):\n    return WRONG\n",
        "web/view.py": "from shop import bill\ndef view():\n    bill.charge(CALLER)\n",
        "edit": ("a", "a, b", "levy(a)"),
    },
    "javascript": {
        "shop/bill.js": "const { tax: levy } = require('../lib/rates');\n"
        "exports.charge = function (ARGS) {\n  ENCLOSING;~  CALL;\n};\n",
        "lib/rates.js": "function tax(n) {\n  return RIGHT;\n}\nmodule.exports = { tax };\n",
        "shop/zoo.js": "function tax(n) {\n  return WRONG;\n}\n",
        "web/view.jsx": "import * as bill from '../shop/bill.js';\nconst View = () => <p>{bill.charge(CALLER)}</p>;\n",
        "edit": ("a", "a, b", "levy(a)"),
    },
    "typescript": {
        "src/shop/bill.ts": "import { tax } from '@/lib';\n"
        "export const charge = (ARGS) => {\n  ENCLOSING;~  CALL;\n};\n",
        "src/lib/index.ts": "export * from './rates';\n",
        "src/lib/rates.ts": "export function tax<T>(n: T) {\n  return RIGHT;\n}\n",
        "src/shop/zoo.ts": "export function tax(n: number) {\n  return WRONG;\n}\n",
        "src/web/view.tsx": "import { charge as pay } from '../shop/bill';\nfunction View() {\n  pay(CALLER);\n}\n",
        "edit": ("a: number", "a: number, b: number", "tax<number>(a)"),
    },
    "go": {
        "shop/bill.go": 'package shop\nimport r "example.invalid/m/lib/rates"\n'
        "func (s *Shop) Charge(ARGS) {\n\tENCLOSING()~\tCALL\n}\n",
        "lib/rates/vat.go": "package rates\nfunc Tax(n int) int {\n\treturn RIGHT\n}\n",
        "shop/zoo.go": "package shop\nfunc Tax(n int) int {\n\treturn WRONG\n}\n",
        "web/view.go": "package web\nfunc View(s *shop.Shop) {\n\ts.Charge(CALLER)\n}\n",
        "edit": ("a int", "a, b int", "r.Tax(a)"),
    },
    "java": {
        "src/shop/Bill.java": "import lib.Rates;\n"
        "class Bill {\n  void charge(ARGS) {\n    ENCLOSING();~    CALL;\n  }\n}\n",
        "src/lib/Rates.java": "class Rates {\n  static int tax(int n) {\n    return RIGHT;\n  }\n}\n",
        "src/shop/Zoo.java": "class Zoo {\n  int tax(int n) {\n    return WRONG;\n  }\n}\n",
        "src/web/View.kt": "fun view(bill: Bill) {\n  bill.charge(CALLER)\n}\n",
        "edit": ("int a", "int a, int b", "Rates.tax(a)"),
    },
    "kotlin": {
        "src/shop/Bill.kt": "import lib.tax as levy\n"
        "class Bill {\n  fun charge(ARGS) {\n    ENCLOSING()~    CALL\n  }\n}\n",
        "src/lib/Rates.kt": "fun tax(n: Int): Int {\n  return RIGHT\n}\n",
        "src/shop/Zoo.kt": "fun tax(n: Int): Int {\n  return WRONG\n}\n",
        "src/web/View.kt": "fun view() {\n  Bill().charge(CALLER)\n}\n",
        "edit": ("a: Int", "a: Int, b: Int", "levy(a)"),
    },
    "ruby": {
        "shop/bill.rb": "class Bill\n  def charge(ARGS)\n    ENCLOSING~    CALL\n  end\nend\n",
        "lib/rates.rb": "module Rates\n  def self.tax(n)\n    RIGHT\n  end\nend\n",
        "shop/zoo.rb": "class Zoo\n  def tax(n)\n    WRONG\n  end\nend\n",
        "web/view.rb": "def view\n  Bill.new.charge CALLER\nend\n",
        "edit": ("a", "a, b", "Rates.tax a"),
    },
    "rust": {
        "src/shop/bill.rs": "use crate::lib::{rates::{tax as levy}, other};\n"
        "impl Bill {\n  fn charge(ARGS) {\n    ENCLOSING;~    CALL;\n  }\n}\n",
        "src/lib/rates.rs": "pub fn tax(n: i32) -> i32 {\n  RIGHT\n}\n",
        "src/shop/zoo.rs": "pub fn tax(n: i32) -> i32 {\n  WRONG\n}\n",
        "src/web/view.rs": "fn view() {\n  assert!(Bill::charge(CALLER));\n}\n",
        "edit": ("a: i32", "a: i32, b: i32", "levy(a)"),
    },
    "csharp": {
        "Shop/Bill.cs": "using Lib;\nclass Bill {\n  void Charge(ARGS)\n  {\n    ENCLOSING();~    CALL;\n  }\n}\n",
        "Lib/Rates.cs": "class Rates {\n  public static int Tax(int n) => RIGHT;\n}\n",
        "Shop/Zoo.cs": "class Zoo {\n  int Tax(int n) => WRONG;\n}\n",
        "Web/View.cs": "class View {\n  void Show(Bill bill) {\n    bill?.Charge(CALLER);\n  }\n}\n",
        "edit": ("int a", "int a, int b", "Rates.Tax(a)"),
    },
    "php": {
        "Shop/Bill.php": "<?php\nuse App\\Lib\\Rates;\n"
        "class Bill {\n  function charge(ARGS) {\n    ENCLOSING();~    CALL;\n  }\n}\n",
        "Lib/Rates.php": "<?php\nclass Rates {\n  static function tax($n) {\n    return RIGHT;\n  }\n}\n",
        "Shop/Zoo.php": "<?php\nclass Zoo {\n  function tax($n) {\n    return WRONG;\n  }\n}\n",
        "Web/view.php": "<?php\nfunction view($bill) {\n  $bill->charge(CALLER);\n}\n",
        "edit": ("$a", "$a, $b", "Rates::tax($a)"),
    },
    "c": {
        "shop/bill.c": '#include "lib/rates.h"\nchar *charge(ARGS)\n{\n  ENCLOSING();~  CALL;\n}\n',
        "lib/rates.c": "int\ntax(int n)\n{\n  return RIGHT;\n}\n",
        "zoo/zoo.c": "static int tax(int n) {\n  return WRONG;\n}\n",
        "web/view.c": "void view(void) {\n  charge(CALLER);\n}\n",
        "edit": ("int a", "int a, int b", "tax(a)"),
    },
    "cpp": {
        "shop/bill.cpp": '#include "rates.hpp"\nint& Bill::charge(ARGS) {\n  ENCLOSING();~  CALL;\n}\n',
        "lib/rates.hpp": "struct Rates {\n  template <class T>\n  static T tax(T n) { return RIGHT; }\n};\n",
        "shop/zoo.cc": "int Zoo::tax(int n) {\n  return WRONG;\n}\n",
        "web/view.cc": "void view(Bill* bill) {\n  bill->charge(CALLER);\n}\n",
        "edit": ("int a", "int a, int b", "Rates::tax<int>(a)"),
    },
    "swift, as text": {
        "Shop/Bill.swift": "func charge(ARGS) {\n  ENCLOSING()~  CALL\n}\n",
        "Lib/Rates.swift": "public func tax(n: Int) -> Int {\n  return RIGHT\n}\nfunc other() {\n  WRONG\n}\n",
        "Web/View.swift": "func view() {\n  charge(a: CALLER)\n}\n",
        "edit": ("a: Int", "a: Int, b: Int", "tax(n: a)"),
    },
    "shell, as text": {
        "bin/bill.sh": "charge() {ARGS\n  ENCLOSING~  CALL\n}\n",
        "lib/rates.sh": "tax() {\n  echo RIGHT\n}\nother() {\n  WRONG\n}\n",
        "web/view.sh": "charge CALLER\n",
        "edit": ("", " # two arguments", 'tax "$1"'),
    },
}


@pytest.mark.in_memory
@pytest.mark.parametrize("language", LANGUAGES)
def test_the_enclosing_function_the_definition_meant_and_the_caller_reach_the_prompt(reviews, language):
    files = dict(LANGUAGES[language])
    before, after, call = files.pop("edit")
    path, template = next(iter(files.items()))
    template = template.replace("ENCLOSING", f"{FILLER}    ENCLOSING").replace("~", FILLER)
    old, new = (template.replace("ARGS", a).replace("CALL", c) for a, c in ((before, "old()"), (after, call)))
    reviews.repo.propose({**files, path: old}, {path: new})

    reviews.run(pool="a")

    listings = [part.partition("\n") for part in reviews.calls("discover")[0].text.split("\n=== ")]
    marks = ("ENCLOSING", "RIGHT", "CALLER", "WRONG")
    why = {mark: " ".join(heading for heading, _, text in listings if mark in text) for mark in marks}
    assert "encloses" in why["ENCLOSING"]
    assert "definition of" in why["RIGHT"]
    assert "signature changes" in why["CALLER"]
    assert why["WRONG"] == ""
