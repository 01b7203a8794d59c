from difflib import ndiff
from types import SimpleNamespace

import pytest

from reviewer.config.model import BUILT_IN_ROLES, Config
from reviewer.domain.change import Change, FileChange, Hunk, Line, Skipped
from reviewer.domain.errors import UsageError
from reviewer.domain.options import Options
from reviewer.planning.roles import SUBSTANTIAL_LINES, select_roles


def added(path, lines=1, **fields):
    return FileChange(path, path, "added", (Hunk(tuple(Line("+", "x", 1, n + 1) for n in range(lines))),), **fields)


def select(file="src/app.py", tier="medium", roles_config=(), **options):
    change = Change((added(file) if isinstance(file, str) else file,))
    return select_roles(
        change, tier, Config(roles=dict(roles_config)), Options(**options), SimpleNamespace(read={}.get)
    )


def others(*arguments, **options):
    first, *rest = select(*arguments, **options).selected
    assert first == "bug-hunter"
    return " ".join(rest)


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("src/app.py", ""),
        ("docs/deploy.md", ""),
        ("tests/test_deploy.py", "test-gap"),
        ("requirements.txt", "dependency-reviewer"),
        (added("libs/core", kind="submodule"), "dependency-reviewer"),
        ("web/Button.vue", "frontend-reviewer"),
        (added("web/app.min.css", excluded=Skipped("generated")), ""),
        (".github/workflows/test.yml", "ci-cd-reviewer"),
        ("Dockerfile", "ci-cd-reviewer"),
        (added("src/app.py", SUBSTANTIAL_LINES - 1), ""),
        (added("src/app.py", SUBSTANTIAL_LINES), "refactor-reviewer"),
        (added("data/rows.csv", 500), ""),
        (FileChange("b/app.py", "a/app.py", "renamed"), "refactor-reviewer"),
    ],
)
def test_files_choose_roles(file, expected):
    assert others(file) == expected


def edited(path, before, after, tier="medium", **options):
    """The roles beside bug-hunter for one file that changes from `before` to `after`."""
    old, new, lines = 1, 1, []
    for row in ndiff(before.splitlines(), after.splitlines()):
        if row[0] != "?":
            lines.append(Line(row[0], row[2:], old, new))
            old, new = old + (row[0] != "+"), new + (row[0] != "-")
    change = Change((FileChange(path, path, "modified", (Hunk(tuple(lines)),)),))
    head = SimpleNamespace(read={path: after}.get)
    return " ".join(select_roles(change, tier, Config(), Options(**options), head).selected[1:])


ROUTER = "export const find = (id: string): Promise<User> => db.user.find({ id });\n"
PACKAGE = '{\n"name": "a",\n"version": "1.0.0",\n"dependencies": {\n"version": "2.0.0"\n}\n}\n'
PROJECT = '[project]\nversion = "1"\ndependencies = [\n"a",\n]\n[tool.ruff]\nline-length = 80\n'
STATEMENTS = "".join(f"step_{n}()\n" for n in range(SUBSTANTIAL_LINES))


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "expected"),
    [
        ("users.tsx", ROUTER, "{ id }", "{}", ""),
        ("Users.tsx", f"{ROUTER}const A = () => <p>a</p>;\n", "{ id }", "{}", "frontend-reviewer"),
        ("users.jsx", f"{ROUTER}const [a] = useState();\n", "{ id }", "{}", "frontend-reviewer"),
        ("users.tsx", f"{ROUTER}const A = () => <br />;\n", "const A = () => <br />;", "", "frontend-reviewer"),
        ("a.test.tsx", f"{ROUTER}render(<p>a</p>);\n", "{ id }", "{}", "test-gap"),
        ("theme.tsx", "export const red = '#f00';\n", "f00", "e00", "frontend-reviewer"),
        ("a.css", "/* One */\n* { margin: 0 }\n", "One", "Two", ""),
        ("a.css", "/* One */\n* { margin: 0 }\n", "0", "1px", "frontend-reviewer"),
        ("a.css", "/* One */ a { top: 0 }\n", "0", "1px", "frontend-reviewer"),
        ("package.json", PACKAGE, "1.0.0", "1.1.0", ""),
        ("package.json", PACKAGE, "2.0.0", "2.1.0", "dependency-reviewer"),
        ("package.json", PACKAGE, '"a",', '"a", "scripts": {"postinstall": "x"},', "dependency-reviewer"),
        ("package.json", PACKAGE, '"1.0.0"', '"1.0.0', "dependency-reviewer"),
        ("pyproject.toml", PROJECT, "80", "120", ""),
        ("pyproject.toml", PROJECT, '"a",\n', "", "dependency-reviewer"),
        ("pyproject.toml", PROJECT, "[tool.ruff]", "[tool.uv]", "dependency-reviewer"),
        ("requirements.txt", "# One\nhttpx\n", "One", "Two", ""),
        ("go.mod", "go 1.22\n", "22", "23", "dependency-reviewer"),
        ("tests/test_a.py", "# One\nassert a\n", "One", "Two", ""),
        ("tests/test_a.py", "# One\nassert a\n", "assert", "# assert", "test-gap"),
        ("a.test.js", "it(a);\n", "it(a);", "/*\nit(a);\n*/", "test-gap"),
        ("a_test.go", "// Output: 1\n", "1", "2", "test-gap"),
        (".github/workflows/a.yml", "# One\non: push\n", "One", "Two", ""),
        (".github/workflows/a.yml", "run: |\n  # One\n", "One", "${{ github.head_ref }}", "ci-cd-reviewer"),
        ("Dockerfile", "# syntax=a\n", "=a", "=b", "ci-cd-reviewer"),
        ("app/deployments/list.py", "rows = table.all()\n", "all", "first", ""),
        ("tools/deploy.py", "import subprocess\nwait = 1\n", "1", "2", "ci-cd-reviewer"),
        ("deploy.sh", "make a\n", " a", " b", "ci-cd-reviewer"),
        ("app.py", "pass\n", "pass", STATEMENTS, "refactor-reviewer"),
        ("app.py", "pass\n", "pass", STATEMENTS.replace("step", "# step"), ""),
        ("app.py", STATEMENTS, "step", "    step", ""),
    ],
    ids=lambda value: value[:24],
)
def test_a_role_joins_only_when_the_change_holds_something_for_it(path, text, old, new, expected):
    assert edited(path, text, text.replace(old, new)) == expected


def test_a_role_joins_when_its_file_cannot_be_read():
    assert others("users.tsx") == "frontend-reviewer"


def test_a_role_that_the_tier_or_the_team_asks_for_joins_whatever_the_content():
    assert edited("a.tsx", "// One", "// Two", "high", signals="changesUi") == (
        "security-scanner test-gap frontend-reviewer"
    )


@pytest.mark.parametrize("tier", ["high", "critical"])
def test_high_tiers_add_security_and_tests(tier):
    assert others(tier=tier) == "security-scanner test-gap"


def test_every_role_is_accounted_for_with_a_reason():
    selection = select("package.json")
    assert selection.required == ("bug-hunter",)
    assert sorted(selection.selected + selection.skipped) == sorted(selection.reasons) == sorted(BUILT_IN_ROLES)
    assert selection.reasons["dependency-reviewer"] == "dependencies changed: package.json"


def test_named_roles_replace_the_choice_and_extra_roles_add_to_it():
    assert others("a.css", "high", roles=("Refactor_Reviewer",)) == "refactor-reviewer"
    assert others("a.css", extra_roles=("test-gap", "bug-hunter")) == "test-gap frontend-reviewer"
    assert others(roles=("bug-hunter",), signals="changesUi") == "frontend-reviewer"


def test_auto_stands_for_the_automatic_choice():
    assert others("a.css", roles=("auto",)) == others("a.css", extra_roles=("auto",)) == "frontend-reviewer"
    assert others("a.css", roles=("Auto", "test-gap")) == "test-gap frontend-reviewer"


@pytest.mark.parametrize("option", ["roles", "extra_roles"])
@pytest.mark.parametrize("name", ["security", "secrity-scaner"])
def test_an_unknown_role_names_the_nearest(option, name):
    with pytest.raises(UsageError, match=f"'{name}'; did you mean security-scanner"):
        select(**{option: (name,)})


def test_a_teams_own_role_joins_by_path_or_always_or_by_name():
    team = {"sql": {"prompt": "Check the queries.", "paths": ["*.sql"]}, "tone": "Check the wording."}
    assert others("q.sql", roles_config=team) == "sql tone"
    assert others("q.py", roles_config=team) == "tone"
    assert others("q.py", roles_config=team, roles=("sql",)) == "sql"


@pytest.mark.parametrize(
    ("signals", "expected"),
    [
        ("stage=plan", "security-scanner test-gap"),
        ("stage:exec", "security-scanner"),
        (" Stage : RELEASE\r\n", "security-scanner"),
        ("stage=verify", "test-gap"),
        ("stage=design", "frontend-reviewer"),
        ("touchesAuth", "security-scanner"),
        ("changesPermissions=true", "security-scanner"),
        ("handles_sensitive_data", "security-scanner"),
        ("databaseMigration: yes", "security-scanner"),
        ("breakingChange changesUi", "security-scanner frontend-reviewer"),
        ("changesUserFlow,\ndeploymentChange", "frontend-reviewer ci-cd-reviewer"),
        ("touchesAuth=false", ""),
        ('{"stage": "verify", "touchesAuth": false, "changesUi": true}', "test-gap frontend-reviewer"),
        ('["stage=verify", "changesUi"]', "test-gap frontend-reviewer"),
    ],
)
def test_signals_add_roles(signals, expected):
    assert others(signals=signals) == expected
    assert select(signals=signals).gaps == ()


def test_a_false_signal_removes_nothing():
    assert others("a.css", signals="changesUi=false") == "frontend-reviewer"


def test_unknown_signals_are_gaps():
    selection = select(signals="needsLegal,stage=lunch,touchesAuth=maybe,needsLegal")
    assert selection.gaps == ("needsLegal", "stage=lunch", "touchesAuth=maybe")
    assert selection.selected == ("bug-hunter",)


def test_broken_json_signals_are_refused():
    with pytest.raises(UsageError, match="not valid JSON"):
        select(signals='{"stage": ')
