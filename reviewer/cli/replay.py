"""`reviewer replay`: what reviews of the last merged changes would have found."""

import os
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from reviewer.cli.estimate import MOST_CHANGES, Branch
from reviewer.cli.flags import MaxCost, Models, PolicyFile, Providers, progress
from reviewer.domain.errors import ReviewerError, UsageError
from reviewer.domain.options import DEFAULT_MAX_COST, Options, Tier

EXIT_INTERRUPTED = 130


def replay(
    branch: Branch = "",
    last: Annotated[int, Option(min=1, max=MOST_CHANGES, help="How many merged changes to review.")] = 20,
    models: Models = "",
    providers: Providers = "",
    policy: PolicyFile = None,
    risk_tier: Annotated[Literal["auto", Tier], Option(case_sensitive=False, help="One tier for all.")] = "auto",
    max_cost: MaxCost = DEFAULT_MAX_COST,
    format: Annotated[Literal["text", "markdown", "json"], Option(case_sensitive=False)] = "text",
) -> None:
    """Review the last merged changes with your models, and show what would have blocked. It posts nothing.

    --max-cost caps all the reviews together. Each is kept, so a second run pays only for what is missing.
    Exits 0 if every change was reviewed in full, whatever was found, and 3 if not.
    """
    from rich.console import Console
    from rich.text import Text

    from reviewer.cli.local import LastResult
    from reviewer.config.policy import read_policy
    from reviewer.history.replay import INTERRUPTED, Replayer, replay_text
    from reviewer.history.walk import MergedChanges
    from reviewer.llm.pool import resolve_pool
    from reviewer.report.escaping import loggable_json, one_line

    if not 0 <= max_cost < float("inf"):
        raise UsageError("--max-cost must be 0 or more")
    history = MergedChanges.last(last, Path.cwd(), branch.strip(), read_policy(policy, os.environ))
    pool = resolve_pool(models, providers, os.environ)
    if not (pool.providers or pool.analyzers_only):
        cause = "; ".join(f"{name}: {why.rstrip('.')}" for name, why in pool.unavailable.items())
        cause = cause or "set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY"
        raise UsageError(f"replay needs a model ({cause}); `reviewer estimate` needs none")
    with ExitStack() as stack:
        spinner = stack.enter_context(Console(stderr=True).status("")) if sys.stderr.isatty() else None
        replayer = Replayer(
            history,
            Options(risk_tier=None if risk_tier == "auto" else risk_tier, max_cost=max_cost),
            pool,
            recall=lambda key: LastResult.named(key).read(key, lambda message: None),
            keep=lambda key, result: LastResult.named(key).write(result, key, progress),
            progress=lambda message: spinner.update(Text(one_line(message))) if spinner else progress(message),
        )

        def interrupt(number: int, frame: object) -> None:
            signal.signal(number, signal.SIG_DFL)
            replayer.interrupt()

        signal.signal(signal.SIGINT, interrupt)
        signal.signal(signal.SIGTERM, interrupt)
        # A closed terminal is an interruption too, unless `nohup` says otherwise.
        if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, interrupt)
        found = replayer.run()
    if format == "json":
        print(loggable_json(found.model_dump_json(indent=2)))
    else:
        print(replay_text(found, markdown=format == "markdown"))
    if found.stopped == INTERRUPTED:
        raise typer.Exit(EXIT_INTERRUPTED)
    if not all(change.complete for change in found.changes):
        raise typer.Exit(ReviewerError.exit_code)
