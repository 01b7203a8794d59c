"""`reviewer estimate`: what reviews would cost, from the last merged changes."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from reviewer.cli.flags import MaxCost, Models, Providers, progress
from reviewer.domain.errors import UsageError
from reviewer.domain.options import DEFAULT_MAX_COST, Options

MOST_CHANGES = 1000


def estimate(
    branch: Annotated[str, Argument(help="By default, the default branch.", show_default=False)] = "",
    last: Annotated[int, Option(min=1, max=MOST_CHANGES, help="How many merged changes to plan.")] = 30,
    models: Models = "",
    providers: Providers = "",
    max_cost: MaxCost = DEFAULT_MAX_COST,
    format: Annotated[Literal["text", "json"], Option(case_sensitive=False)] = "text",
) -> None:
    """Plan the last merged changes, and show their tiers and cost. It needs no key and calls no model."""
    from reviewer.history.estimate import estimate_history, estimate_text
    from reviewer.llm.pool import resolve_pool
    from reviewer.report.escaping import loggable_json

    if not 0 <= max_cost < float("inf"):
        raise UsageError("--max-cost must be 0 or more")
    options, pool = Options(dry_run=True, max_cost=max_cost), resolve_pool(models, providers, os.environ)
    tell = progress if sys.stderr.isatty() else lambda message: None
    found = estimate_history(Path.cwd(), branch.strip(), last, options, pool, tell)
    print(loggable_json(found.model_dump_json(indent=2)) if format == "json" else estimate_text(found))
