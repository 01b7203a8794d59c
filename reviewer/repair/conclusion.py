"""What a run that was not stopped says at its end."""

from collections.abc import Sequence
from dataclasses import dataclass

from reviewer.domain.plural import counted
from reviewer.repair.job import Workshop
from reviewer.repair.outcome import RepairOutcome
from reviewer.repair.records import DIRECTORY, Record


@dataclass(frozen=True)
class Conclusion:
    lines: Sequence[str]
    shortfall: str = ""
    """Why the run does not count as a success."""


def conclude(
    shop: Workshop, outcomes: Sequence[RepairOutcome], lines: Sequence[str], shortfall: str = ""
) -> Conclusion:
    usage = shop.crew.allowance.usage
    cost = "an unknown cost" if usage.cost_usd == "unknown" else f"${usage.cost_usd:.2f}"
    caveats = (
        [] if shop.has_model else ["No model reviewed, audited or verified this: the tests are the only evidence."]
    )
    said = [
        *map(str, outcomes),
        *lines,
        *caveats,
        f"{counted(usage.calls, 'model call')}, at {cost}. Records: {DIRECTORY}/",
    ]
    if any(outcome.is_repaired for outcome in outcomes):
        shop.records.open(Record.FINAL, "Result")
    shop.records.items("Outcome", said)
    left = [outcome for outcome in outcomes if not outcome.is_repaired]
    if left and not shortfall:
        shortfall = f"{len(left)} of {len(outcomes)} left open, for a human review; {left[0]}"
    return Conclusion([shop.records.mask(line) for line in said], shop.records.mask(shortfall))
