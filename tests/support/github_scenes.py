"""A small project with planted bugs, and a scripted reviewer that reports whichever of them it is shown."""

import re
from dataclasses import dataclass
from functools import cache

from tests.support.models import finding


@dataclass(frozen=True)
class Bug:
    path: str
    name: str
    line: str
    mended: str
    title: str
    body: str
    severity: str = "high"

    def file(self, line):
        return {self.path: f"def {self.name}(values):\n    {line}\n"}

    @property
    def planted(self):
        return self.file(self.line)

    @property
    def fixed(self):
        return self.file(self.mended)

    def report(self, **overrides):
        said = {"path": self.path, "title": self.title, "body": self.body, "severity": self.severity}
        return finding(**said | {"line": 2, "evidence": self.line} | overrides)


MEAN = Bug(
    "mean.py",
    "mean",
    "return sum(values) / len(values)",
    "return sum(values) / max(len(values), 1)",
    "Division by zero on an empty list",
    "An empty list makes the divisor zero, so the call raises ZeroDivisionError.",
)
PURGE = Bug(
    "purge.py",
    "purge",
    "return values.delete_all()",
    "return values.expired().delete()",
    "Every record is deleted",
    "Nothing filters by expiry, so live customer rows are lost too.",
    "critical",
)
LAST = Bug(
    "last.py",
    "last",
    "return values[len(values)]",
    "return values[-1]",
    "Index is one past the end",
    "Any call raises IndexError, because positions stop one short of the length.",
    "medium",
)
BUGS = (MEAN, PURGE, LAST)
BASE = {"README.md": "# Shop\n"}
CLEAN = {"greet.py": 'def greet(name):\n    return "Hello, " + name\n'}


@cache
def reviewer(*bugs):
    """A `respond` that upholds every challenge, and takes a finding for fixed once its code has changed."""

    def respond(call):
        if call.is_discovery:
            return {"findings": [bug.report() for bug in bugs if bug.line in call.text]}
        if "items" in call.fields:
            return {"items": []}
        if "checks" in call.fields:
            asked = re.findall(r"^id (\S+) \(the code that it quotes (is unchanged|has changed)", call.text, re.M)
            return {"checks": [{"id": id, "status": "open" if "un" in code else "resolved"} for id, code in asked]}
        return {"verdict": "stands", "reason": "It is as reported."}

    return respond


def reporting(*findings):
    """A `respond` that reports exactly these, whatever it is shown."""
    return lambda call: {"findings": list(findings)} if call.is_discovery else reviewer()(call)


def id_of(bug, run):
    (found,) = [each["id"] for each in run.result["findings"] if each["title"] == bug.title]
    return found


def visible(comment):
    return re.sub(r"<!--.*?-->", "", comment["body"]).strip()
