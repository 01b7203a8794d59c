"""Commands in the scratch worktree, within the run's limits and on the record."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from reviewer.privacy.conceal import Mask
from reviewer.repair import shell
from reviewer.repair.allowance import RepairAllowance
from reviewer.repair.records import RepairRecords
from reviewer.repair.worktree import Worktree


@dataclass(frozen=True)
class CommandRunner:
    worktree: Worktree
    records: RepairRecords
    allowance: RepairAllowance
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
