"""A review of a repository on this machine, and the last result that each of its branches had."""

import asyncio
import os
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Literal, Self

from reviewer import pipeline
from reviewer.change.local import local_source, repository
from reviewer.config.model import Config
from reviewer.config.policy import load_settings, read_policy
from reviewer.context.rules import Rulebook
from reviewer.domain.change import Subject, Tree
from reviewer.domain.digests import digest
from reviewer.domain.options import Options
from reviewer.domain.result import Result
from reviewer.domain.values import Value
from reviewer.llm.budget import Allowance
from reviewer.llm.model import Pool

KEPT_DAYS = 30


def review_locally(
    directory: Path,
    targets: Sequence[str],
    options: Options,
    pool: Pool,
    *,
    policy: Config | None,
    staged: bool,
    previous: Result | None,
    carry_on: bool,
    own_files: Collection[Path],
    progress: Callable[[str], None],
) -> Result:
    """Keeps the result for a later run. With `carry_on`, it starts from the one that was kept.

    `own_files` are those that this run reads or writes, which are no part of the change.
    """
    last = LastResult.of(directory, targets, staged=staged)
    with local_source(directory, targets, staged=staged) as source:
        # There is no pull request here, so no `when` rule applies.
        settings = load_settings(source.base, policy)
        config, mark = settings.config, _settings_digest(source.base, settings.config)
        previous = last.read(mark, progress) if carry_on else previous
        allowance = Allowance(options.max_cost, config.max_tokens, options.timeout_minutes)
        if config.max_pull_request_cost is not None:
            spent = previous.total_usage.cost_usd if previous else 0
            allowance.keep_within(config.max_pull_request_cost, 0 if spent == "unknown" else spent)
        options = replace(options, max_cost=allowance.max_cost)
        subject = _without(source.subject(config), own_files, directory)
        for notice in subject.change.notices:
            progress(notice)
        result = asyncio.run(
            pipeline.review(subject, config, options, pool, previous=previous, progress=progress, allowance=allowance)
        )
    result = result.governed(settings.governance)
    if not result.dry_run:
        last.write(result, mark, progress)
    return result


def last_result(directory: Path, targets: Sequence[str], progress: Callable[[str], None]) -> Result | None:
    """What `review --continue` would carry on from."""
    with local_source(directory, targets) as source:
        settings = _settings_digest(source.base, load_settings(source.base, read_policy(None, os.environ)).config)
    return LastResult.of(directory, targets, staged=False).read(settings, progress)


def _settings_digest(base: Tree, config: Config) -> str:
    return digest(config.model_dump_json(exclude_defaults=True), *sorted(Rulebook(base, config).ids))


class KeptResult(Value):
    version: Literal[1] = 1
    terms: str
    """A digest of the configuration and the rules under which it was made."""
    result: str
    checksum: str
    """Of `result`, so that a file that lost a finding and still parses cannot pass."""


@dataclass(frozen=True)
class LastResult:
    """Where `--continue` finds a result: one file for each working tree, branch and choice of what to review.

    Runs that cover different code are kept apart, so that a hook's look at the index does not replace the branch's.
    """

    file: Path

    @classmethod
    def of(cls, directory: Path, targets: Sequence[str], *, staged: bool) -> Self:
        git = repository(directory).git
        branch = git.run("symbolic-ref", "--quiet", "HEAD", ok=(0, 1))
        return cls.named(repr((git.cwd.resolve(), branch, staged, *targets, directory.resolve() if targets else "")))

    @classmethod
    def named(cls, key: str) -> Self:
        home = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state")
        return cls(home / "quorum-review" / f"{sha256(key.encode()).hexdigest()[:32]}.json")

    def read(self, terms: str, progress: Callable[[str], None]) -> Result | None:
        """The stored result, or None if there is no usable one, which brings a full review."""
        try:
            kept = KeptResult.model_validate_json(self.file.expanduser().read_bytes())
            result = Result.model_validate_json(kept.result) if kept.checksum == digest(kept.result) else None
        except FileNotFoundError:
            progress("this branch has no earlier result for these arguments, so this is a full review")
            return None
        except (ValueError, OSError, RuntimeError):
            result = None
        if result is None:
            progress(f"the last result, {self.file}, cannot be read, so this is a full review")
        elif kept.terms != terms:
            progress("the configuration or the rules have changed, so this is a full review; open blockers are kept")
            blockers = tuple(finding for finding in result.findings if finding.blocking)
            return result.but(findings=blockers, state=result.state.but(settings=""))
        return result

    def write(self, result: Result, terms: str, progress: Callable[[str], None]) -> None:
        """Stores the result for the user alone, since it quotes code, and removes those that are over a month old."""
        text = result.model_dump_json()
        try:
            folder = self.file.parent.expanduser()
            folder.mkdir(parents=True, exist_ok=True)
            with NamedTemporaryFile("w", encoding="utf-8", dir=folder, suffix=".json", delete=False) as file:
                file.write(KeptResult(terms=terms, result=text, checksum=digest(text)).model_dump_json())
            Path(file.name).replace(folder / self.file.name)
            for old in folder.glob("*.json"):
                if time.time() - old.stat().st_mtime > KEPT_DAYS * 86_400:
                    old.unlink()
        except (OSError, RuntimeError) as error:
            progress(f"the result was not kept for a later run ({error}); set XDG_STATE_HOME to a writable directory")


def _without(subject: Subject, files: Collection[Path], directory: Path) -> Subject:
    if not (own := {file.resolve() for file in files}):
        return subject
    root = repository(directory).git.cwd.resolve()
    kept = tuple(file for file in subject.change.files if file.status != "added" or root / file.path not in own)
    return replace(subject, change=replace(subject.change, files=kept))
