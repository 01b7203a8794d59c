"""Commands in the scratch worktree, within the run's limits and on the record."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from reviewer.privacy import Mask
from reviewer.repair import shell
from reviewer.repair.allowance import Allowance
from reviewer.repair.records import Records
from reviewer.repair.worktree import Worktree


@dataclass(frozen=True)
class Runner:
    worktree: Worktree
    records: Records
    allowance: Allowance
    seconds: float
    environ: Mapping[str, str] = field(repr=False)
    redact: Mask

    def run(self, command: str, variables: Mapping[str, str] = {}, stdin: str = "") -> shell.Ran:
        seconds = min(self.seconds, self.allowance.seconds())
        ran = shell.run(command, self.worktree.path, {**self.environ, **variables}, seconds, stdin)
        ran = replace(ran, output=self.redact(ran.output))
        self.records.command(ran)
        self.allowance.seconds()
        return ran
