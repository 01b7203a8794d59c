"""Sets a repair up in a temporary directory, and takes everything down again however it ends."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from reviewer.change.diff import deltas
from reviewer.change.git import Git
from reviewer.config.file import load_config
from reviewer.config.model import Config, Trust5
from reviewer.domain.errors import ReviewerError, UsageError
from reviewer.domain.globs import matches
from reviewer.llm.model import Pool
from reviewer.privacy.masking import Masker
from reviewer.repair import dependencies
from reviewer.repair.allowance import RepairAllowance
from reviewer.repair.crew import Crew
from reviewer.repair.environment import Environment
from reviewer.repair.job import Workshop
from reviewer.repair.order import RepairRequest
from reviewer.repair.phases import intake
from reviewer.repair.records import DIRECTORY, UNFINISHED_PATCH, RepairRecords, workspace
from reviewer.repair.redaction import output_mask
from reviewer.repair.runner import CommandRunner
from reviewer.repair.stops import Interrupted, Stop, undisturbed
from reviewer.repair.store import Store
from reviewer.repair.suite import Suite
from reviewer.repair.worktree import Worktree, literal_glob


@dataclass(frozen=True)
class Site:
    user: Git
    """At the root of the user's checkout."""
    store: Store
    order: RepairRequest
    pool: Pool = field(repr=False)
    progress: Callable[[str], None]

    def config(self, base: str) -> Config:
        with self.store.source(base, base, base) as source:
            return load_config(source.base)

    @contextmanager
    def workshop(self, base: str, start: str, request: str, notes: Sequence[str] = ()) -> Iterator[Workshop]:
        # A scorecard row that the team requires is about a pull request, not about one step of a repair.
        config = self.config(base).but(trust5=Trust5())
        config = config.but(never_send=(*config.never_send, *self._moved_out(config.never_send, base, start)))
        self.order.commands(config.repair)
        pool = self._usable_pool()
        with workspace(self.user) as directory:
            shop, carried = self._equip(config, pool, base, start, directory)
            brought = [f"Dependencies taken from the checkout: {', '.join(carried)}."] if carried else []
            intake.introduce(shop, request, [*notes, *brought])
            try:
                yield shop
            except (ReviewerError, Interrupted) as error:
                reason = _record_stop(shop, error)
                if isinstance(error, Stop):
                    raise Stop(f"{reason}. See {DIRECTORY}/{shop.records.current}") from None
                raise

    def _moved_out(self, never_send: tuple[str, ...], base: str, start: str) -> list[str]:
        """A file does not become fit to send by having been renamed in the change under repair."""
        changed = deltas(self.store.git, base, start) if never_send else ()
        return [literal_glob(delta.path) for delta in changed if matches(never_send, delta.old_path)]

    def _usable_pool(self) -> Pool:
        if self.pool.providers:
            return self.pool
        if missing := "; ".join(f"{name}: {why}" for name, why in self.pool.unavailable.items()):
            raise UsageError(f"no model can be called ({missing})")
        if not self.order.fixer_command:
            raise UsageError("nothing can write the repair; set a vendor's key, or give --models or --fixer-command")
        return Pool(analyzers_only=True)

    def _equip(self, config: Config, pool: Pool, base: str, start: str, directory: Path) -> tuple[Workshop, list[str]]:
        order, scratch = self.order, self.store.git.cwd.parent
        environment = Environment(dict(os.environ), [provider.key for provider in pool.providers if provider.key])
        secrets = environment.secrets
        # Some tools name a project after its directory.
        worktree = Worktree(self.store, scratch / "worktree" / (self.user.cwd.name or "project"), start)
        with self.store.source(base, start, start) as source:
            redact = output_mask(source.head, config.never_send, secrets)
            submodules = [path for path, entry in source.head.entries.items() if entry.is_submodule]
        # What a setup command installs must not land in the user's own environment.
        carried = dependencies.carry(self.user, worktree, submodules, installed=not order.setup_command)
        ours = dependencies.redirection(self.user.cwd, worktree, scratch / "python", os.environ) | {"NO_COLOR": "1"}
        records = RepairRecords(directory, Masker(secrets))
        allowance = RepairAllowance(order.max_cost, config.max_tokens, order.timeout_minutes)
        environ = {"CI": "true"} | environment.keeping(order.passed) | ours
        runner = CommandRunner(worktree, records, allowance, order.command_timeout, environ, redact)
        fixer = replace(runner, environ=environment.keeping(order.passed_to_fixer) | environ)
        suite = Suite(runner, order.commands(config.repair), scratch / "reports")
        crew = Crew(pool, config, allowance, secrets, self.progress)
        agent = fixer if order.fixer_command else None
        shop = Workshop(
            order, config, base, start, self.store, worktree, records, runner, agent, suite, crew, self.progress
        )
        return shop, carried


@contextmanager
def open_site(user: Git, order: RepairRequest, pool: Pool, progress: Callable[[str], None]) -> Iterator[Site]:
    scratch = TemporaryDirectory(prefix="reviewer-repair-", ignore_cleanup_errors=True)
    try:
        yield Site(user, Store.borrowing(user, Path(scratch.name).resolve() / "store"), order, pool, progress)
    finally:
        with undisturbed():
            scratch.cleanup()


def _record_stop(shop: Workshop, error: BaseException) -> str:
    """Keeps the work that was accepted, for a person to look at."""
    reason = shop.records.mask(str(error)).rstrip(".")
    shop.records.say(f"Stopped: {reason}.")
    if patch := shop.store.patch(shop.start, shop.worktree.tree):
        shop.records.save(UNFINISHED_PATCH, patch)
        shop.records.say(f"The work so far is in `{DIRECTORY}/{UNFINISHED_PATCH}`.")
    return reason
