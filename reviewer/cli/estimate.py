"""`reviewer estimate`: what reviews would cost, from the last merged changes."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from reviewer.cli.flags import MaxCost, Models, PolicyFile, Providers, progress
from reviewer.domain.errors import UsageError
from reviewer.domain.options import DEFAULT_MAX_COST, Options

MOST_CHANGES = 1000
Branch = Annotated[str, Argument(help="By default, the default branch.", show_default=False)]


def estimate(
    branch: Branch = "",
    last: Annotated[int, Option(min=1, max=MOST_CHANGES, help="How many merged changes to plan.")] = 30,
    pushes: Annotated[float, Option(help="Further pushes to a pull request, on average.")] = 2,
    models: Models = "",
    providers: Providers = "",
    policy: PolicyFile = None,
    max_cost: MaxCost = DEFAULT_MAX_COST,
    format: Annotated[Literal["text", "json"], Option(case_sensitive=False)] = "text",
) -> None:
    """Plan the last merged changes, and show their tiers and cost. It needs no key and calls no model."""
    from reviewer.config.policy import read_policy
    from reviewer.history.estimate import estimate_history, estimate_text
    from reviewer.history.walk import MergedChanges
    from reviewer.llm.pool import resolve_pool
    from reviewer.report.escaping import loggable_json

    if not (0 <= max_cost < float("inf") and 0 <= pushes < float("inf")):
        raise UsageError("--max-cost and --pushes must be 0 or more")
    history = MergedChanges.last(last, Path.cwd(), branch.strip(), read_policy(policy, os.environ))
    options, pool = Options(dry_run=True, max_cost=max_cost), resolve_pool(models, providers, os.environ)
    tell = progress if sys.stderr.isatty() else lambda message: None
    found = estimate_history(history, options, pool, pushes, tell)
    print(loggable_json(found.model_dump_json(indent=2)) if format == "json" else estimate_text(found))
