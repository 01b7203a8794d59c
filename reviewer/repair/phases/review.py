"""05: a read-only review of the diff and its tests, by the panel."""

from collections.abc import Iterable

from reviewer.domain.findings import Finding
from reviewer.domain.options import Options
from reviewer.domain.result import Result
from reviewer.repair.job import Job
from reviewer.repair.records import Record

# One provider is enough here: this review advises the repair, and the gate has a review of its own.
PANEL = Options(risk_tier="medium", roles=("refactor-reviewer",))


def review(job: Job) -> Result:
    shop = job.shop
    shop.begin(Record.REVIEW, job.task.name)
    with shop.work() as source:
        result = shop.crew.review(source, PANEL)
    readers = f"{', '.join(result.auto_selection.selected)} on {', '.join(result.receipt.usable_providers)}"
    shop.records.say(f"Read by {readers}." if shop.has_model else "No model read the change, only the analyzers.")
    shop.records.items("Files", (f"`{path}`" for path in result.coverage.read))
    shop.records.items("Findings", described(result.findings))
    return result


def described(findings: Iterable[Finding]) -> list[str]:
    return [f"{f.id} [{f.status}, {f.severity}] `{f.path}:{f.line}` {f.title}. {f.reason or f.body}" for f in findings]
