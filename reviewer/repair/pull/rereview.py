"""The review of the pushed head. A push with a workflow's token starts no run, so the Action is run right here."""

import json
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

from reviewer import action
from reviewer.domain.result import Result
from reviewer.repair.pull.remote import Remote
from reviewer.repair.pull.wishes import Wishes
from reviewer.repair.stops import Stop
from reviewer.report.result_file import read_result
from reviewer.triage.comments import Posting

_SECONDS_TO_SHOW = 60
_AGAIN = "comment `/reviewer review` to give it its status"


def review_head(remote: Remote, wishes: Wishes, head: str) -> Result:
    # The API shows a push a little after git has taken it.
    remote.wait_for(lambda: remote.client.pull(wishes.number).head.sha != remote.pull.head.sha, _SECONDS_TO_SHOW)
    with TemporaryDirectory(prefix="reviewer-") as directory:
        event, file = Path(directory, "event.json"), Path(directory, "result.json")
        event.write_text(json.dumps({"inputs": {"pull_request": wishes.number}}))
        chosen = {"INPUT_MODELS": wishes.models, "INPUT_PROVIDERS": wishes.providers}
        ours = {
            "GITHUB_EVENT_NAME": "workflow_dispatch",
            "GITHUB_EVENT_PATH": str(event),
            "GITHUB_WORKSPACE": directory,
            "GITHUB_OUTPUT": "",
            "INPUT_RESULT_FILE": file.name,
            "INPUT_DRY_RUN": "false",
        }
        action.main({**chosen, **remote.environ, **ours}, remote.clock)
        result = read_result(file) if file.exists() else None
    if result is None or result.receipt.head_sha != head:
        raise Stop(f"{head[:7]} was pushed but not reviewed, as it is not the open pull request's head; {_AGAIN}")
    return result


def await_bots(remote: Remote, bots: Collection[str], head: str, minutes: float) -> list[str]:
    """Those that have still not reviewed `head` when the time is up."""
    silent = set(bots)

    def all_spoke() -> bool:
        reviews = remote.client.api.pages(f"{remote.client.root}/pulls/{remote.pull.number}/reviews", Posting)
        silent.difference_update(review.bot.name for review in reviews if review.bot and review.commit_id == head)
        return not silent

    remote.wait_for(all_spoke, minutes * 60)
    return sorted(silent)
