"""A pull request whose findings end in every state, and the recorder of what a release stored for it.

With a checkout of that release that has its `.venv`, this writes a folder of tests/fixtures/:

    python -m tests.tracking.releases CHECKOUT first-release     # a05f2f6
    python -m tests.tracking.releases CHECKOUT second-release    # 1af10fb
    python -m tests.tracking.releases CHECKOUT third-release     # the first with state v2
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.bots import CODERABBIT, coderabbit
from tests.support.github import TOKEN
from tests.support.github_action import Action
from tests.support.models import FakeModels, finding

FIXTURES = Path(__file__).parents[1] / "fixtures"
DATES = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2026-01-01T00:00:00Z")
"""So that the commits, and with them an override's or a state's head, are the same each time."""
CHECK, CLEAR = "if not values:", "values.clear()"
CONFIG = f"""version: 1
language: English
instructions:
  - text: Money is an integer number of cents.
roles:
  bug-hunter:
    paths: ["*.py"]
bots: ["{CODERABBIT}"]
max_inline_comments: 20
"""
DIVIDING = (
    *("open", "dismissed", "edited", "guarded", "rewritten", "cleared"),
    *("reverted", "regressed", "refuted", "withdrawn", "minor"),
)


def code(name, *lines):
    return {f"{name}.py": f"def {name}_of(values):\n" + "".join(f"    {line}\n" for line in lines)}


def division(name):
    return "return 100 // int(values.pop())" if name == "reverted" else f'return "{name}", sum(values) / len(values)'


def guarded(name):
    return code(name, CHECK, "    return 0", division(name))


def pool(models):
    return f"{models.spec('a')},{models.spec('b')}"


BASE = {
    ".github/reviewer.yml": CONFIG,
    **code("load", CHECK, "    raise ValueError(values)", "return values"),
    **code("prepare", "values.sort()", CLEAR, "return values"),
    **code("older", "return values[0]"),
}
PUSHES = [
    {path: text for name in DIVIDING for path, text in code(name, division(name)).items()}
    | code("simple", "values.validate()", "return [each for each in values]")
    | code("linted", "return missing_name")
    | code("relinted", "return other_name")
    | code("commented", "return values[len(values)]"),
    guarded("guarded")
    | guarded("regressed")
    | code("rewritten", "return sum(values) / max(len(values), 1)")
    | code("edited", f"{division('edited')} * 1")
    | code("prepare", "values.sort()", "return values")
    | code("older", "return values[:1]")
    | code("relinted", "return values"),
    {"reverted.py": None} | code("regressed", division("regressed")),
]


def open_pull(github):
    return github.open_pull(BASE, PUSHES[0])


def _reports():
    def said(name, **fields):
        return finding(**{"path": f"{name}.py", "line": 2, "evidence": division(name)} | fields)

    severities = {"withdrawn": "critical", "minor": "medium"}
    simpler = {"category": "complexity", "severity": "low", "body": "It is not needed."}
    return [
        *(said(name, severity=severities.get(name, "high"), topic="division by zero") for name in DIVIDING),
        said("open", title="Leaks a token", body="It is printed.", evidence="print(api_token)", category="security"),
        said("simple", **simpler, title="Remove the validation", evidence="values.validate()", tag="delete"),
        said("simple", **simpler, title="Use a helper", line=3, evidence="return [each for each in values]")
        | {"tag": "existing-helper", "reuses": "copy_all"},
        said("older", title="IndexError for no values", body="Nothing is there.", evidence="return values[0]"),
    ]


def _for_the_editor():
    """Reports that only a release with an editor can rate: one to lower, and a suspicion to drop."""
    rare = {"path": "simple.py", "line": 3, "evidence": "return [each for each in values]", "title": "Rarely too slow"}
    unsure = {"path": "simple.py", "line": 2, "evidence": "values.validate()", "title": "May have no such method"}
    return [
        finding(**rare, body="Copying takes long for a huge list."),
        finding(**unsure, body="A plain list lacks it.", certainty="suspected"),
    ]


def _edited(entry):
    severity = re.search(r"^\[(\w+) ", entry, re.M)[1]
    place = "drop" if "no such method" in entry else "comment"
    return {"ids": [entry[:8]], "place": place, "severity": "medium" if "too slow" in entry else severity}


def _model(push, has_editor):
    fixes = {"guarded": CHECK, "rewritten": "", "cleared": CLEAR} | ({"regressed": CHECK} if push == 1 else {})

    def check(name):
        return (
            {"status": "resolved", "reason": "Checked.", "evidence": fixes[name]}
            if name in fixes
            else {"status": "open"}
        )

    def respond(call):
        if call.is_discovery:
            reports = _reports() + (_for_the_editor() if has_editor else [])
            return {"findings": reports if push == 0 and (call.role, call.model) == ("bug-hunter", "a") else []}
        if "items" in call.fields:
            return {"items": list(map(_edited, re.split(r"^id (?=\w{8} )", call.text, flags=re.M)[1:]))}
        if "checks" in call.fields:
            asked = re.findall(r"^id (\w{8}) .*\n\[.*\] (\w+)\.py", call.text, re.M)
            return {"checks": [{"id": id} | check(name) for id, name in asked]}
        if "decision" in call.fields:
            return {"decision": "withdraw"}
        if "verdict" not in call.fields:
            return {"evidence": ""}
        if re.search(r"^\[.*\] (refuted|withdrawn)\.py", call.text, re.M):
            return {"verdict": "refuted", "reason": "The loader rules it out.", "path": "load.py", "evidence": CHECK}
        return {"verdict": "overrated" if "too slow" in call.text else "stands"}

    return respond


def record(checkout, folder, directory, github, models):
    action = Action(github, directory, models=pool(models))
    action.command = (checkout / ".venv/bin/python", "-I", checkout / "entrypoint.py")
    pull = open_pull(github)
    pull.review(
        "", [{"path": "commented.py", "line": 2, "body": coderabbit("medium", "Index is past the end")}], CODERABBIT
    )
    for push, files in enumerate(PUSHES):
        models.respond = _model(push, has_editor=folder.name != "first-release")
        run = action.spawn(pull.push(files) if push else pull.event())
        pull.line_comments[:] = [each for each in pull.line_comments if each["user"]["login"] != CODERABBIT]
    for path in ("dismissed.py", "edited.py"):
        thread = next(each for each in pull.threads if each["path"] == path)
        run = action.spawn(pull.reply(thread, "/reviewer dismiss it is never empty"))
    stats = [checkout / ".venv/bin/reviewer", "stats", "--dry-run", "--days", "366", "--log", folder / "log.json"]
    subprocess.run(stats, env=os.environ | github.env | {"GITHUB_TOKEN": TOKEN}, check=True)
    page = {name: getattr(pull, name) for name in ("comments", "line_comments", "reviews")}
    for name, content in (("result", run.result), ("pull", page | {"resolved": sorted(pull.resolved)})):
        text = json.dumps(content, indent=1, ensure_ascii=False).replace(github.url, "https://github.com")
        (folder / f"{name}.json").write_text(f"{text}\n", encoding="utf-8")


if __name__ == "__main__":
    from tests.support.github import FakeGitHub

    os.environ.update(DATES)
    (FIXTURES / sys.argv[2]).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as temp, FakeGitHub(Path(temp, "hub")) as hub, FakeModels() as server:
        record(Path(sys.argv[1]), FIXTURES / sys.argv[2], temp, hub, server)
