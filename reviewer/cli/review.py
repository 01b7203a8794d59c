"""`reviewer review`"""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from reviewer.cli.flags import MaxCost, Models, Providers, items, progress
from reviewer.domain.errors import UsageError
from reviewer.domain.options import DEFAULT_MAX_COST, DEFAULT_TIMEOUT_MINUTES, Options, Strategy, Tier
from reviewer.domain.result import Result

Format = Literal["text", "markdown", "json", "sarif"]


def review(
    targets: Annotated[list[str] | None, Argument(metavar="[RANGE] [PATH]...", show_default=False)] = None,
    models: Models = "",
    providers: Providers = "",
    risk_tier: Annotated[Literal["auto", Tier], Option(case_sensitive=False)] = "auto",
    strategy: Annotated[Strategy, Option(case_sensitive=False)] = "consensus",
    roles: Annotated[list[str] | None, Option(help="Roles to run, in place of the automatic choice.")] = None,
    signals: Annotated[list[str] | None, Option(help="Hints that add roles, such as stage=plan,touchesAuth.")] = None,
    sarif: Annotated[list[str] | None, Option(help="SARIF reports to take in.")] = None,
    coverage: Annotated[list[str] | None, Option(help="Cobertura, LCOV, JaCoCo or Go coverage reports.")] = None,
    staged: Annotated[bool, Option("--staged", help="Review the index against HEAD.")] = False,
    previous: Annotated[Path | None, Option(help="An earlier JSON result to carry on from.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan and its cost; call no model.")] = False,
    max_cost: MaxCost = DEFAULT_MAX_COST,
    timeout_minutes: float = DEFAULT_TIMEOUT_MINUTES,
    format: Annotated[Format, Option(case_sensitive=False)] = "text",
) -> None:
    """Review a range, some paths, or by default the branch and working tree against the merge base.

    Exits 0 if it passes, 1 if it is blocked, 2 on bad usage, and 3 if the review is incomplete.
    """
    from reviewer.cli.local import review_locally
    from reviewer.llm.pool import resolve_pool
    from reviewer.report.result_file import read_result

    if not (0 <= max_cost < float("inf") and 0 < timeout_minutes < float("inf")):
        raise UsageError("--max-cost must be 0 or more and --timeout-minutes more than 0")
    options = Options(
        risk_tier=None if risk_tier == "auto" else risk_tier,
        strategy=strategy,
        roles=items(roles),
        signals=",".join(signals or ()),
        sarif=tuple(map(Path, items(sarif))),
        coverage=tuple(map(Path, items(coverage))),
        dry_run=dry_run,
        max_cost=max_cost,
        timeout_minutes=timeout_minutes,
    )
    pool = resolve_pool(models, providers, os.environ)
    earlier = read_result(previous) if previous else None
    own = (*options.sarif, *options.coverage, *filter(None, [previous]), Path("/dev/stdout"))
    result = review_locally(
        Path.cwd(), targets or (), options, pool, staged=staged, previous=earlier, own_files=own, progress=progress
    )
    _print(result, format)
    raise typer.Exit(result.exit_code)


def _print(result: Result, format: Format) -> None:
    match format:
        case "text":
            from reviewer.report.terminal import print_report

            print_report(result, sys.stdout)
            return
        case "markdown":
            from reviewer.report.markdown import summary

            print(summary(result))
        case "sarif":
            from reviewer.report.sarif import sarif

            print(sarif(result))
        case "json":
            from reviewer.report.result_file import result_json

            print(result_json(result))
    progress(f"{'planned' if result.dry_run else result.receipt.gate_status}: {result.next_step}")
