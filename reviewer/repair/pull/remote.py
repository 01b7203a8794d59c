"""One pull request on GitHub, as a repair reaches it: through the API and through git."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from reviewer.action.inputs import Inputs
from reviewer.action.runner import Runner
from reviewer.action.state.conversation import Conversation
from reviewer.action.state.markers import Markers
from reviewer.action.state.page import PullPage
from reviewer.change.fetch import authenticated, cause_of
from reviewer.change.git import GitError
from reviewer.change.revisions import find_commit
from reviewer.domain.errors import UsageError
from reviewer.github.api import Api, is_token
from reviewer.github.client import ACTIONS_BOT, Client, is_repository_name
from reviewer.github.clock import Clock
from reviewer.github.payloads import PullRequest, User
from reviewer.repair.pull.wishes import Wishes
from reviewer.repair.stops import Stop
from reviewer.repair.store import Store

_LONGEST_PAUSE = 30


@dataclass(frozen=True)
class Remote:
    page: PullPage
    """As it was when the repair began."""
    environ: Mapping[str, str] = field(repr=False)
    """What the Action would be given to review this repository."""
    clock: Clock

    @classmethod
    def open(cls, wishes: Wishes, environ: Mapping[str, str], clock: Clock) -> "Remote":
        token = Runner(environ).token
        if not is_repository_name(wishes.repository):
            raise UsageError("--pr needs the repository; give --repository OWNER/NAME")
        if not is_token(token):
            raise UsageError("--pr needs a token; set GITHUB_TOKEN, such as from `gh auth token`")
        runner = Runner({**environ, "GITHUB_REPOSITORY": wishes.repository, "INPUT_GITHUB_TOKEN": token})
        inputs, problems = Inputs.read(runner.environ, runner.workspace, clock.now())
        if problems:
            raise UsageError(problems)
        client = Client(Api(runner.api_url, runner.graphql_url, token, clock), wishes.repository)
        return cls(PullPage(client, client.pull(wishes.number), Markers(inputs.status_name)), runner.environ, clock)

    @property
    def client(self) -> Client:
        return self.page.client

    @property
    def pull(self) -> PullRequest:
        return self.page.pull

    def conversation(self) -> Conversation:
        """A person's token reads the workflow's review too, which the Action itself would take for a stranger's."""
        page = self.page

        def is_ours(user: User) -> bool:
            return user.login == ACTIONS_BOT or page.blank().is_me(user)

        return page.with_line_comments(page.with_reviews(page.with_comments(Conversation(page.markers, is_ours))))

    def fetch(self, store: Store, *commits: str) -> None:
        if missing := [commit for commit in dict.fromkeys(commits) if not find_commit(store.git, commit)]:
            self._git(store, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "origin", *missing)

    def push(self, store: Store, commit: str) -> None:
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

    def _git(self, store: Store, command: str, *arguments: str) -> None:
        token, url = self.environ["INPUT_GITHUB_TOKEN"], f"{Runner(self.environ).repository_url}.git"
        try:
            authenticated(store.git, url, token).run(command, *arguments)
        except GitError as error:
            cure = "the head moved, a rule protects the branch, or the token lacks `contents: write`"
            hint = cure if command == "push" else "check that the token has `contents: read`"
            raise Stop(f"the {command} was refused ({cause_of(error, token)}): {hint}") from None
