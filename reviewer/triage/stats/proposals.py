"""Changes to the rules that the corrections speak for. They are only ever proposed."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from reviewer.report.escaping import code_span, shorten
from reviewer.triage.classify import LOW_CONFIDENCE
from reviewer.triage.stats.log import LogEntry, rate_of

FEWEST_CORRECTIONS = 3


def proposals(entries: Sequence[LogEntry]) -> Iterator[str]:
    """Sentences in Markdown, the best supported first."""
    groups = defaultdict(list)
    for entry in entries:
        # A finding that matched no pattern is known by its topic, which could become one.
        words = entry.pattern or " ".join(entry.topic.lower().split())
        if words and words != LOW_CONFIDENCE:
            groups[words, entry.by_rule].append(entry)
    for (words, now), group in sorted(groups.items(), key=lambda item: (-rate_of(item[1]).corrected, item[0])):
        rate = rate_of(group)
        if rate.corrected < FEWEST_CORRECTIONS or not rate.above_limit:
            continue
        ((wanted, votes),) = Counter(str(entry.corrected_to) for entry in group if entry.corrected).most_common(1)
        pattern, old, new = code_span(shorten(words, 80)), f"`triage.{now.lower()}`", f"`triage.{wanted.lower()}`"
        if now == "DEFER":
            change = f"Add {pattern} to {new}"
        else:
            change = f"Remove {pattern} from {old}" if wanted == "DEFER" else f"Move {pattern} from {old} to {new}"
        yield f"{change}: {rate} were corrected, {votes} of them to {wanted}."
