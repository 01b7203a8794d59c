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
    return select_roles(change, tier, Config(roles=dict(roles_config)), Options(**options))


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
