"""What `fix` and `tdd` do around their work: find the checkout, print the conclusion and choose the exit code."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from reviewer.change.local import repository
from reviewer.domain.errors import UsageError
from reviewer.llm.pool import resolve_pool
from reviewer.repair.conclusion import Conclusion
from reviewer.repair.order import RepairRequest
from reviewer.repair.site import Site, open_site
from reviewer.repair.stops import Interrupted, Stop, interruptible
from reviewer.report.escaping import one_line


def perform(
    order: RepairRequest,
    models: str,
    providers: str,
    progress: Callable[[str], None],
    work: Callable[[Site], Conclusion],
) -> None:
    pool = resolve_pool(models, providers, os.environ)
    user, bare, _ = repository(Path.cwd().resolve())
    if bare:
        raise UsageError("there is no working tree here; run this in a checkout")
    try:
        with interruptible(), open_site(user, order, pool, progress) as site:
            conclusion = work(site)
    except Interrupted as interruption:
        print(f"reviewer: {interruption}", file=sys.stderr)
        sys.exit(interruption.exit_code)
    for line in conclusion.lines:
        print(one_line(line))
    if conclusion.shortfall:
        raise Stop(conclusion.shortfall)
