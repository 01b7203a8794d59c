"""The few fields of GitHub's replies and events that the Action relies on."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AliasPath, BeforeValidator, Field, ValidationError

from reviewer.domain.values import Value

Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]
Text = Annotated[str, BeforeValidator(lambda text: text or "")]
StatusState = Literal["pending", "success", "failure", "error"]


class User(Value):
    login: str = ""
    type: str = "User"

    @property
    def is_bot(self) -> bool:
        return self.type == "Bot" or self.login.endswith("[bot]")


Author = Annotated[User, BeforeValidator(lambda user: user or {})]
"""A deleted account is null."""


class Viewer(Value):
    login: str = Field(validation_alias=AliasPath("viewer", "login"))


class Repository(Value):
    full_name: str = ""


class Branch(Value):
    sha: Sha
    ref: str = ""
    repo: Repository | None = None


class PullRequest(Value):
    number: int
    head: Branch
    base: Branch
    state: str = "open"
    draft: bool = False
    title: Text = ""
    body: Text = ""
    user: Author = User()

    @property
    def from_fork(self) -> bool:
        return self.head.repo is None or self.head.repo != self.base.repo


class Post(Value):
    """Something written on a pull request; as it stands, a review."""

    id: int
    body: Text = ""
    user: Author = User()
    html_url: str = ""


class Comment(Post):
    """A comment in the conversation."""

    created_at: datetime | None = None
    updated_at: datetime | None = None


class LineComment(Comment):
    """A comment in a review thread. These are numbered apart from the conversation's."""

    in_reply_to_id: int | None = None


class ChangedFile(Value):
    filename: str
    previous_filename: str | None = None
    patch: Text = ""


class CommitText(Value):
    message: str = ""


class Commit(Value):
    sha: Sha
    commit: CommitText = CommitText()
    parents: tuple[Any, ...] = ()


class Comparison(Value):
    merge_base_commit: Commit
    commits: tuple[Commit, ...] = ()

    @property
    def messages(self) -> list[str]:
        return [commit.commit.message for commit in self.commits if len(commit.parents) < 2]


class CommitStatus(Value):
    id: int = 0
    state: str = ""
    context: str = ""
    description: Text = ""
    creator: Author = User()


class Permission(Value):
    permission: str


class Complaint(Value):
    message: str = ""

    @classmethod
    def of(cls, text: str) -> str:
        try:
            return cls.model_validate_json(text).message[:200]
        except ValidationError:
            return "with no message"


class GraphComplaint(Complaint):
    type: str = ""


class GraphReply(Value):
    data: Any = None
    errors: tuple[GraphComplaint, ...] = ()
