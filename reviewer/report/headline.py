"""The one line that describes the commit status."""

import re

from reviewer.domain.result import Result
from reviewer.report import wording
from reviewer.report.escaping import one_line, shorten
from reviewer.report.outline import ReportOutline

LIMIT = 140
# GitHub refuses a description that holds a four-byte character, and the status would then stay pending.
_FOUR_BYTES = re.compile(r"[\U00010000-\U0010ffff]")


def headline(result: Result) -> str:
    if result.dry_run:
        return wording.DRY_RUN
    outline, receipt = ReportOutline.of(result), result.receipt
    if receipt.gate_status == "degraded":
        detail = next(iter(receipt.degraded_reasons), "")
    elif receipt.gate_status == "overridden" and receipt.override:
        detail = f"By {receipt.override.by}: {receipt.override.reason}"
    elif receipt.gate_status == "blocked":
        detail = next((finding.title for finding in outline.current if outline.blocks(finding)), "")
    else:
        detail = wording.no_model(result)
    line = ". ".join(filter(None, [wording.verdict(result, outline), detail]))
    return shorten(_FOUR_BYTES.sub("\ufffd", one_line(line)), LIMIT)
