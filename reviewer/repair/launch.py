"""Sets a repair up in a temporary directory, and removes everything again however it ends."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from reviewer.analyzers.credentials import find_leaks
from reviewer.change.git import Git
from reviewer.change.local import checkout
from reviewer.config.model import Config, Trust5
from reviewer.config.policy import load_settings, read_policy
from reviewer.domain.errors import ReviewerError, UsageError
from reviewer.llm.model import Pool
from reviewer.llm.pool import resolve_pool
from reviewer.privacy.masking import Masker
from reviewer.repair.delivery import Conclusion
from reviewer.repair.dependencies import Dependencies, installs, refuse_outside_installs
from reviewer.repair.environment import Environment
from reviewer.repair.phases import prepare
from reviewer.repair.private_values import SHORTEST_PASSWORD, private_values
from reviewer.repair.records import DIRECTORY, UNFINISHED_PATCH, RepairRecords, workspace
from reviewer.repair.request import RepairRequest
from reviewer.repair.run import RepairModels, RepairRun
from reviewer.repair.shell import CommandRunner
from reviewer.repair.stops import Interrupted, RepairAllowance, Stop, interruptible, signals_deferred
from reviewer.repair.suite import Suite
from reviewer.repair.worktree import ScratchRepository, Worktree, open_scratch_repository
from reviewer.report.escaping import one_line


def perform(request: RepairRequest, progress: Callable[[str], None], work: Callable[["Launcher"], Conclusion]) -> None:
    """Does the work of `fix` or `tdd` in the current checkout, prints its conclusion, and raises if it fell short."""
    pool = resolve_pool(request.models, request.providers, os.environ)
    user = checkout(Path.cwd().resolve())
    try:
        with (
            interruptible(),
            _scratch_directory() as scratch,
            open_scratch_repository(user, scratch / "store") as store,
        ):
            conclusion = work(Launcher(user, store, request, pool, progress))
    except Interrupted as interruption:
        print(f"reviewer: {interruption}", file=sys.stderr)
        sys.exit(interruption.exit_code)
    for line in conclusion.lines:
        print(one_line(line))
    if conclusion.shortfall:
        raise Stop(conclusion.shortfall)


@dataclass(frozen=True)
class Launcher:
    """Starts a run, once the command has worked out which commit to repair."""

    user: Git
    """At the root of the user's checkout."""
    store: ScratchRepository
    request: RepairRequest
    pool: Pool = field(repr=False)
    progress: Callable[[str], None]

    def config(self, base: str) -> Config:
        return load_settings(self.store.source(base, base, base).base, read_policy(None, os.environ)).config

    @contextmanager
    def start(self, base: str, before: str, start: str, purpose: str, notes: Sequence[str] = ()) -> Iterator[RepairRun]:
        """A run that repairs `start`, in which the reviewed change began at `before`."""
        # A scorecard row that the team requires is about a pull request, not about one step of a repair.
        config = self.config(base).but(trust5=Trust5())
        commands, marker = self.request.commands(config.repair, self.store.source(base, start, start).head)
        config, pool = config.but(repair=commands), self._usable_pool()
        refuse_outside_installs(self._commands(config), os.environ)
        with workspace(self.user) as directory:
            run = self._new_run(config, pool, (base, before, start), directory, detected=bool(marker))
            found = [f"The test command is `{commands.test_command}`, detected from {marker}."] if marker else []
            brought = [f"Taken from the checkout: {', '.join(run.worktree.kept)}."] if run.worktree.kept else []
            prepare.introduce(run, purpose, [*notes, *found, *brought])
            try:
                yield run
            except (ReviewerError, Interrupted) as error:
                reason = _record_stop(run, error)
                if isinstance(error, Stop):
                    raise Stop(f"{reason}. See {DIRECTORY}/{run.records.current}") from None
                raise

    def _usable_pool(self) -> Pool:
        if self.pool.providers:
            return self.pool
        if missing := "; ".join(f"{name}: {why}" for name, why in self.pool.unavailable.items()):
            raise UsageError(f"no model can be called ({missing})")
        if not self.request.fixer_command:
            raise UsageError("nothing can write the repair; set a vendor's key, or give --models or --fixer-command")
        return Pool(analyzers_only=True)

    def _commands(self, config: Config) -> list[str]:
        return [self.request.setup_command, config.repair.build_command or "", config.repair.test_command or ""]

    def _new_run(
        self, config: Config, pool: Pool, commits: tuple[str, str, str], directory: Path, *, detected: bool
    ) -> RepairRun:
        request, scratch, (base, before, start) = self.request, self.store.git.cwd.parent, commits
        environment = Environment(dict(os.environ), self.pool.secrets)
        # Some tools name a project after its directory.
        worktree = Worktree(self.store, scratch / "worktree" / (self.user.cwd.name or "project"), start)
        source = self.store.source(base, before, start)
        # What the review masked in the change stays masked in the repair.
        secrets = (*environment.secrets, *find_leaks(self.store.subject(source, config)).values)
        withheld = self.store.withheld(base, start, config)
        known, private = Masker(secrets), Masker(private_values(source.head, withheld, self.user), SHORTEST_PASSWORD)
        submodules = [path for path, entry in source.head.entries.items() if entry.is_submodule]
        dependencies = Dependencies(self.user, worktree, {"CI": "true"} | environment.keeping(request.pass_env))
        isolated = bool(request.setup_command) or any(map(installs, self._commands(config)))
        environ = dependencies.prepare(submodules, installed=not request.setup_command, isolated=isolated)
        if detected and not environ.get("VIRTUAL_ENV"):
            # A command that we chose cannot count on the user's having activated the project's environment.
            own = (str(worktree.path / name / "bin") for name in (".venv", "venv"))
            environ["PATH"] = os.pathsep.join([*own, environ.get("PATH", os.defpath)])
        environ["NO_COLOR"] = "1"
        records = RepairRecords(directory, known)
        allowance = RepairAllowance(request.max_cost, config.max_tokens, request.timeout_minutes)
        runner = CommandRunner(
            worktree, records, allowance, request.command_timeout, environ, lambda text: private(known(text))
        )
        for_agent = {name: os.environ[name] for name in request.fixer_env if name in os.environ}
        return RepairRun(
            request=request,
            config=config,
            withheld=withheld,
            base=base,
            before=before,
            start=start,
            store=self.store,
            worktree=worktree,
            dependencies=dependencies,
            records=records,
            runner=runner,
            fixer=replace(runner, environ=for_agent | environ) if request.fixer_command else None,
            suite=Suite(runner, config.repair, scratch / "reports"),
            models=RepairModels(pool, config, allowance, secrets, self.progress),
            progress=self.progress,
        )


@contextmanager
def _scratch_directory() -> Iterator[Path]:
    """A temporary directory whose removal no signal can cut short."""
    scratch = TemporaryDirectory(prefix="reviewer-repair-", ignore_cleanup_errors=True)
    try:
        yield Path(scratch.name).resolve()
    finally:
        with signals_deferred():
            scratch.cleanup()


def _record_stop(run: RepairRun, error: BaseException) -> str:
    """Keeps the work that was accepted, for a person to look at."""
    reason = run.records.mask(str(error)).rstrip(".")
    run.records.say(f"Stopped: {reason}.")
    if patch := run.store.patch(run.start, run.worktree.tree):
        run.records.save(UNFINISHED_PATCH, patch)
    return reason
