"""Guards and fixes that lie away from the line that they protect: in a caller, a script, or a configuration file."""

import pytest

from tests.support.models import finding
from tests.tracking.pull import DIVIDE, GUARD, Pull, fixed_by

STEPS = "".join(f"    log({n})\n" for n in range(12))
CALL = "    return mean(rows)\n"
MEAN = {"app.py": f"def mean(values):\n{DIVIDE}"}
PAGES = {"app.py": 'def pages(rows):\n    return len(rows) / setting("page_size")\n'}
CHECK, WIPE = '[ -n "$DIR" ] || exit 1\n', 'rm -rf "$DIR/"*\n'
ECHOES = "".join(f"echo {n}\n" for n in range(14))


def caller(body):
    return {"views.py": f"from app import mean\n\n\ndef show(rows):\n{body}"}


def size(line):
    return {"config/app.yml": f"lists:\n  order: name\n  {line}\n"}


def read(pull):
    return pull.asked.get("findings", "").rpartition("## The diff")[2]


@pytest.mark.parametrize("in_base", [False, True])
@pytest.mark.parametrize(
    "body",
    [
        "    if False:\n        if not rows:\n            raise ValueError(rows)\n" + STEPS + CALL,
        GUARD.replace("not rows", "rows is None") + STEPS + CALL,
        STEPS + CALL + GUARD,
        "    check_length(rows)\n" + STEPS + CALL,
    ],
    ids=["dead", "reworded", "moved", "replaced"],
)
def test_what_a_check_protected_is_read_again_when_the_check_is_disturbed(body, in_base):
    guarded = caller(GUARD + STEPS + CALL)
    pull = Pull(guarded if in_base else {}, MEAN | guarded)
    pull.push(caller(body))
    assert DIVIDE in read(pull)


def test_a_new_check_or_an_edit_below_one_has_nothing_else_read_again():
    pull = Pull({}, MEAN | caller(STEPS + CALL))
    for body in (GUARD + STEPS + CALL, GUARD + STEPS + "    log(rows)\n" + CALL):
        pull.push(caller(body))
        assert ("views.py" in read(pull), DIVIDE in read(pull)) == (True, False)


@pytest.mark.parametrize(
    ("path", "guard", "disabled", "danger"),
    [
        ("clean.sh", CHECK, f"if false; then\n{CHECK}fi\n", WIPE),
        ("up.sql", "SELECT backup();\n", "/*\nSELECT backup();\n*/\n", "DROP TABLE orders;\n"),
        ("site.yml", "login: true\n", "# login: true\n", "public: true\n"),
    ],
)
def test_a_script_is_read_again_when_a_guard_far_above_is_disabled(path, guard, disabled, danger):
    pull = Pull({path: ECHOES}, {path: guard + ECHOES + danger})
    pull.push({path: disabled + ECHOES + danger})
    assert danger in read(pull)


@pytest.mark.parametrize("path", ["ops/clean.sh", "ops/common.sh"])
def test_a_guard_that_the_base_adds_to_a_script_or_to_one_that_it_runs_is_weighed(path):
    base = {"ops/clean.sh": ". ./common.sh\n" + ECHOES, "ops/common.sh": "set -e\n"}
    bug = finding(path="ops/clean.sh", line=16, evidence=WIPE)
    pull = Pull(base, {"ops/clean.sh": base["ops/clean.sh"] + WIPE}, found=[bug])
    unguarded, pull.base = pull.head, base | {path: CHECK + base[path]}
    assert pull.push({path: CHECK + pull.head[path]}, check=fixed_by(path, CHECK)) == ["resolved"]
    pull.base = base
    assert pull.push(unguarded) == ["regressed"]


def test_a_setting_that_the_base_mends_is_weighed():
    pull = Pull(size("page_size: 0"), PAGES, found=[finding(line=2, evidence='len(rows) / setting("page_size")')])
    assert pull.merge(size("page_size: 5"), check=fixed_by("config/app.yml", "page_size: 5")) == ["resolved"]
    assert pull.merge(size("page_size: 0")) == ["regressed"]


@pytest.mark.parametrize("line", ["page_size: 0", "# page_size: 5"])
def test_code_is_read_again_when_a_setting_that_it_names_changes(line):
    pull = Pull(size("page_size: 0"), PAGES | size("page_size: 5"))
    pull.push(size("page_size: 5\n  colour: red"))
    assert "def pages" not in read(pull)
    pull.push(size(line))
    assert "def pages" in read(pull)


@pytest.mark.parametrize("without", [None, "def start(rows):\n    log(rows)\n    # rows.clear()\n"])
def test_deleting_a_line_that_the_change_added_elsewhere_is_a_fix_while_it_stays_out(without):
    clearing = {"boot.py": "def start(rows):\n    log(rows)\n    rows.clear()\n"}
    pull = Pull({}, MEAN | clearing, found=[finding(line=2)])
    cited = fixed_by("boot.py", "rows.clear()")
    assert pull.push({"other.py": "x = 1\n"}, check=cited) == ["open"]
    assert pull.push({"boot.py": without}, check=cited) == ["resolved"]
    assert pull.push(clearing) == ["regressed"]


def test_a_constant_in_the_same_go_package_is_followed_without_an_import():
    limits = "package app\n\nconst pageSize = {}\n".format
    pages = {"pages.go": "package app\n\nfunc pages(n int) int {\n\treturn n / pageSize\n}\n"}
    pull = Pull({"limits.go": limits(0)}, pages, found=[finding(path="pages.go", line=4, evidence="n / pageSize")])
    assert pull.merge({"limits.go": limits(5)}, check=fixed_by("limits.go", "const pageSize = 5")) == ["resolved"]
    assert pull.push({"limits.go": limits(0)}) == ["regressed"]


def test_a_guard_that_moves_to_a_like_line_brings_the_finding_back_on_its_own_line():
    def branch(mode, guard=""):
        return f"    if mode == {mode}:\n{guard}    {DIVIDE}"

    start, guard = "def mean(values, mode):\n", "        assert values\n"
    buggy = {"app.py": start + branch(1) + branch(2, guard)}
    pull = Pull({}, buggy, found=[finding(line=3)])
    assert pull.push({"app.py": start + branch(1, guard)}, check=fixed_by("app.py", guard)) == ["resolved"]
    assert (pull.push(buggy, found=[finding(line=3)]), pull.result.findings[0].line) == (["regressed"], 3)
