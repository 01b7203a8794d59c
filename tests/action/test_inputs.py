from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from reviewer.action.inputs import Inputs

NOW = datetime(2026, 12, 1, tzinfo=UTC)
WORKSPACE = Path("/github/workspace")
ACTION = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_bytes())


def read(**given):
    return Inputs.read({f"INPUT_{name.upper()}": text for name, text in given.items()}, WORKSPACE, NOW)


def test_action_yml_declares_the_same_inputs_and_defaults():
    defaults = {name: declared.get("default", "") for name, declared in ACTION["inputs"].items()}
    assert set(defaults) == set(Inputs.model_fields)
    assert read(**defaults | {"github_token": ""}) == read() == (Inputs(), "")


def test_case_and_stray_spaces_make_no_difference():
    inputs, problem = read(
        risk_tier=" High\r\n",
        fail_step="False",
        status_name=" ",
        sarif="a.sarif,\r\n out\\b.sarif\n",
        openai_api_key="k\n",
    )
    assert (problem, inputs.risk_tier, inputs.fail_step, inputs.status_name) == ("", "high", False, "Quorum Review")
    assert inputs.options(WORKSPACE).sarif == (WORKSPACE / "a.sarif", WORKSPACE / "out/b.sarif")
    assert inputs.keys == {"OPENAI_API_KEY": "k"}


@pytest.mark.parametrize("text", ["2026-12-03", "2026-12-03T00:00:00Z", "2026-12-03 09:00+09:00", "2026-12-03T00:00"])
def test_an_outage_ends_at_a_time_in_utc_unless_it_names_a_zone(text):
    assert read(allow_degraded_until=text)[0].allow_degraded_until == datetime(2026, 12, 3, tzinfo=UTC)


@pytest.mark.parametrize(
    ("name", "text", "cure"),
    [
        ("risk_tier", "severe", "'low'"),
        ("dry_run", "maybe", "boolean"),
        ("max_cost", "nan", "finite"),
        ("timeout_minutes", "0", "greater than 0"),
        ("allow_degraded_until", "Friday", "2026-12-01T00:00Z"),
        ("allow_degraded_until", "03/12/2026", "2026-12-01T00:00Z"),
        ("allow_degraded_until", "2026-12-08T00:01Z", "a week"),
        ("result_file", "/etc/result.json", "inside the workspace"),
        ("result_file", ".", "inside the workspace"),
    ],
)
def test_a_bad_input_is_named_with_its_cure_and_spoils_no_other(name, text, cure):
    inputs, problem = read(status_name="Mine", **{name: text})
    assert all(part in problem for part in (name, text, cure))
    assert inputs == Inputs(status_name="Mine")


def test_no_secret_shows_in_a_repr():
    assert "hunter2" not in repr(read(github_token="hunter2", gemini_api_key="hunter2"))
