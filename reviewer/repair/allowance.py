"""The money, tokens and time that one repair has left, over all its conversations and reviews."""

from reviewer.llm.budget import Allowance
from reviewer.repair.stops import Stop


class RepairAllowance(Allowance):
    def seconds(self) -> float:
        if (left := self.seconds_left) <= 0:
            raise Stop(f"the deadline of {self.minutes:g} minutes was reached; raise --timeout-minutes")
        return left

    def spent(self) -> Stop:
        """The stop for a session that met a limit."""
        self.seconds()
        return Stop(
            f"the budget is spent (${self.max_cost:g}, or {self.max_tokens:,} tokens for models "
            "with no known price); raise --max-cost, or max_tokens in the configuration"
        )
