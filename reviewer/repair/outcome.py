"""How each task ended."""

from dataclasses import dataclass
from typing import Literal

from reviewer.repair.order import Task


@dataclass(frozen=True)
class RepairOutcome:
    task: Task
    status: Literal["repaired", "repaired, unproven", "not reproduced", "set aside"]
    detail: str

    @property
    def is_repaired(self) -> bool:
        return self.status.startswith("repaired")

    def __str__(self) -> str:
        return f"{self.status}: {self.task.name} ({self.detail})"
