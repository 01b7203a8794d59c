"""One pull request on GitHub, as a repair reaches it: fetching, pushing, reviewing again and reporting."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

from reviewer.action.inputs import Inputs
from reviewer.action.review import base_tip
from reviewer.action.run import review_pull
from reviewer.action.runner import Runner
from reviewer.action.state.conversation import Conversation, PullPage
from reviewer.action.state.markers import Markers
from reviewer.change.fetch import authenticated, cause_of
from reviewer.change.git import GitError
from reviewer.change.revisions import find_commit
from reviewer.domain.errors import UsageError
from reviewer.domain.result import Result
from reviewer.github.api import is_token
from reviewer.github.client import ACTIONS_BOT, Client, is_repository_name
from reviewer.github.clock import Clock
from reviewer.github.payloads import LineComment, PullRequest, User
from reviewer.repair.request import PullOptions
from reviewer.repair.stops import Stop
from reviewer.repair.worktree import ScratchRepository
from reviewer.report.escaping import inline, shorten
from reviewer.triage.comments import Posting

_LONGEST_PAUSE = 30
_SECONDS_TO_SHOW = 60
_AGAIN = "comment `/reviewer review` to give it its status"
TRAILER = "Repair-Round"
_IN_A_COMMIT = re.compile(rf"^{TRAILER}: (\d{{1,6}})$", re.MULTILINE)
_IN_A_COMMENT = re.compile(r"([0-9a-f]+) (\d{1,6})")
_MOST_LINES = 40
_NOT_REVIEWED = re.compile(
    r"(?:unable to|n[o']t able to|could ?n[o']t|failed to) (?:\w+ ){0,3}review|review (?:was )?(?:failed|skipped)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class RemotePull:
    page: PullPage
    """As it was when this round of the repair began."""
    inputs: Inputs
    """What the Action would be given to review this repository."""
    runner: Runner
    clock: Clock

    @classmethod
    def open(cls, options: PullOptions, environ: Mapping[str, str], clock: Clock) -> "RemotePull":
        token = Runner(environ).token
        if not is_repository_name(options.repository):
            raise UsageError("--pr needs the repository; give --repository OWNER/NAME")
        if not is_token(token):
            raise UsageError("--pr needs a token; set GITHUB_TOKEN, such as from `gh auth token`")
        chosen = {"INPUT_MODELS": options.models, "INPUT_PROVIDERS": options.providers}
        ours = {"GITHUB_REPOSITORY": options.repository, "INPUT_GITHUB_TOKEN": token, "INPUT_DRY_RUN": "false"}
        runner = Runner({**chosen, **environ, **ours})
        inputs, problems = Inputs.read(runner.environ, runner.workspace, clock.now())
        if problems:
            raise UsageError(problems)
        client = runner.connect(options.repository, token, clock)
        return cls(PullPage(client, client.pull(options.number), Markers(inputs.status_name)), inputs, runner, clock)

    @property
    def client(self) -> Client:
        return self.page.client

    @property
    def pull(self) -> PullRequest:
        return self.page.pull

    @cached_property
    def base_sha(self) -> str:
        """The base branch's tip, whose configuration and rules apply."""
        return base_tip(self.pull, self.inputs, self.runner)

    def at(self, head: str) -> "RemotePull":
        """The same pull request, once `head` has been pushed to it."""
        pull = self.pull.but(head=self.pull.head.but(sha=head))
        return replace(self, page=PullPage(self.client, pull, self.page.markers))

    def conversation(self) -> Conversation:
        """A person's token reads the workflow's review too, which the Action itself would take for a stranger's."""
        page = self.page

        def is_ours(user: User) -> bool:
            return user.login == ACTIONS_BOT or page.blank().is_me(user)

        return page.with_line_comments(page.with_reviews(page.with_comments(Conversation(page.markers, is_ours))))

    def fetch(self, store: ScratchRepository, *commits: str) -> None:
        if missing := [commit for commit in dict.fromkeys(commits) if not find_commit(store.git, commit)]:
            self._git(store, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "origin", *missing)

    def push(self, store: ScratchRepository, commit: str) -> None:
        """`commit` descends from the head that was repaired, and takes its place only if that is still the head."""
        was, now = self.pull, self.client.pull(self.pull.number)
        if now.head.sha != was.head.sha:
            raise Stop(f"the head moved to {now.head.sha[:7]} during the repair, so nothing was pushed; run it again")
        if now.state != "open" or now.base.ref != was.base.ref:
            raise Stop("the pull request was closed or given another base during the repair, so nothing was pushed")
        # The lease only forbids more: a plain push would also undo a rewind, or bring a deleted branch back.
        ref = f"refs/heads/{was.head.ref}"
        self._git(store, "push", "--quiet", f"--force-with-lease={ref}:{was.head.sha}", "origin", f"{commit}:{ref}")

    def wait_for(self, done: Callable[[], bool], seconds: float) -> bool:
        until, pause = self.clock.now() + timedelta(seconds=seconds), 1.0
        while not done():
            if (left := (until - self.clock.now()).total_seconds()) <= 0:
                return False
            self.clock.sleep(min(pause, left))
            pause = min(pause * 2, _LONGEST_PAUSE)
        return True

    def _git(self, store: ScratchRepository, command: str, *arguments: str) -> None:
        token, url = self.inputs.token, self.runner.git_url
        try:
            authenticated(store.git, url, token).run(command, *arguments)
        except GitError as error:
            cure = "the head moved, a rule protects the branch, or the token lacks `contents: write`"
            hint = cure if command == "push" else "check that the token has `contents: read`"
            raise Stop(f"the {command} was refused ({cause_of(error, token)}): {hint}") from None


def review_head(remote: RemotePull, head: str) -> Result:
    """Runs the Action on the pushed head, since a push with a workflow's token starts no review by itself."""
    # The API shows a push a little after git has taken it.
    remote.wait_for(lambda: remote.client.pull(remote.pull.number).head.sha != remote.pull.head.sha, _SECONDS_TO_SHOW)
    result = review_pull(remote.pull.number, remote.inputs, remote.runner, remote.clock, head_sha=head)
    if result is None:
        raise Stop(f"{head[:7]} was pushed but not reviewed, as it is not the open pull request's head; {_AGAIN}")
    return result


def await_bots(remote: RemotePull, bots: Collection[str], head: str, minutes: float) -> dict[str, str]:
    """The state of each bot's last review of `head`. One that has given none when the time is up is left out."""
    client, number = remote.client, remote.pull.number
    verdicts: dict[str, str] = {}

    def all_spoke() -> bool:
        reviews = [Posting.model_validate(review.model_dump()) for review in client.reviews(number)]
        theirs = [(each.bot.name, each) for each in reviews if each.bot and each.commit_id == head]
        comments = client.line_comments(number) if any(not each.body for _, each in theirs) else []
        verdicts.clear()
        verdicts.update((name, each.state) for name, each in theirs if name in bots and _is_verdict(each, comments))
        return len(verdicts) == len(bots)

    remote.wait_for(all_spoke, minutes * 60)
    return verdicts


def _is_verdict(review: Posting, comments: Sequence[LineComment]) -> bool:
    """Whether the review is a real one.

    GitHub also lists replies in threads, and a bot may say that it could not review.
    """
    if review.state != "COMMENTED":
        return review.state in ("APPROVED", "CHANGES_REQUESTED")
    own = [each for each in comments if getattr(each, "pull_request_review_id", None) == review.id]
    only_replies = not review.body and own and all(each.in_reply_to_id for each in own)
    return not (only_replies or _NOT_REVIEWED.search(review.body[:300]))


@dataclass(frozen=True)
class Rounds:
    """Counts repairs across runs, so that they cannot loop. Commits and comments each keep the count."""

    pushed: int
    tried: frozenset[str]
    """The heads on which a repair has been tried."""

    @classmethod
    def of(cls, messages: Sequence[str], conversation: Conversation) -> "Rounds":
        """A squash loses the commits' count and a deletion the comments', so the higher one holds."""
        noted = [
            found
            for _, text in conversation.own(conversation.comments, "repair")
            if (found := _IN_A_COMMENT.fullmatch(text))
        ]
        counts = [*(found[2] for found in noted), *(n for message in messages for n in _IN_A_COMMIT.findall(message))]
        return cls(max(map(int, counts), default=0), frozenset(found[1] for found in noted))


def report(remote: RemotePull, pushed: int, lines: Sequence[str]) -> None:
    """Tells the pull request how the repair of its head went."""
    page, head = remote.page, remote.pull.head.sha
    items = "\n".join(f"- {inline(shorten(line, 1000))}" for line in lines[:_MOST_LINES])
    body = f"**Repair of `{head[:7]}`**\n\n{items}\n\n{page.markers.line('repair', f'{head} {pushed}')}"
    page.add_comment(page.blank(), body)
