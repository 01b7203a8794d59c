"""One run of `reviewer stats`, for one repository or for several."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from pathlib import Path

from reviewer.action.state.markers import Markers, encode
from reviewer.action.stats.issue import StoredStats, stats_in, tracking_issue
from reviewer.action.stats.survey import Surveyor
from reviewer.domain.errors import UsageError
from reviewer.github.api import GitHubError
from reviewer.github.client import Client
from reviewer.triage.safeguards import RECENT
from reviewer.triage.stats.figures import Figures
from reviewer.triage.stats.log import Log
from reviewer.triage.stats.report import report, report_across


def weekly(
    client: Client, markers: Markers, now: datetime, *, days: int, limit: int, log: Path
) -> tuple[str, Callable[[], object]]:
    """Writes the log. Returns one repository's report, and the function that puts it in the tracking issue."""
    earlier = _read_log(log, client.repository)
    period = timedelta(days=days)
    # The correction rate has a period of its own.
    surveyor = Surveyor(client, markers, now - max(period, RECENT))
    figures = Figures(surveyor.survey(limit), now - period, now)
    _write_log(log, earlier.including(figures.all_entries))

    tracker = tracking_issue(client, markers, surveyor.authors.trusts)
    issue = tracker.search()
    before = stats_in(tracker, issue) if issue else None
    began = min(filter(None, [figures.first_class_at, before.collecting_since if before else None]), default=None)
    text, stored = report(figures, began), StoredStats(recent=figures.recent, collecting_since=began)
    return text, lambda: tracker.write(issue, f"{markers.status_name}: weekly report", text, encode(stored))


def across(
    clients: Sequence[Client],
    markers: Markers,
    now: datetime,
    progress: Callable[[str], None],
    *,
    days: int,
    limit: int,
) -> tuple[str, int]:
    """The report on these repositories, and how many could not be read. It writes nothing."""
    since, read, failed = now - timedelta(days=days), {}, {}
    for number, client in enumerate(clients, 1):
        progress(f"{number} of {len(clients)}: {client.repository}")
        try:
            read[client.repository] = Figures(Surveyor(client, markers, since).survey(limit), since, now)
        except GitHubError as error:
            failed[client.repository] = str(error)
    return report_across(read, failed, since, now), len(failed)


def _read_log(path: Path, repository: str) -> Log:
    try:
        return Log.parse(path.read_bytes(), str(path), repository)
    except FileNotFoundError:
        return Log.empty(repository)
    except OSError as error:
        raise UsageError(f"{path} cannot be read ({error.strerror}); choose another --log") from None


def _write_log(path: Path, log: Log) -> None:
    """Through a second file, so that a full disk cannot cost the entries of earlier weeks."""
    draft = path.with_name(f"{path.name}.new")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(log.model_dump_json(indent=2) + "\n", encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        raise UsageError(f"{path} cannot be written ({error.strerror}); choose another --log") from None
