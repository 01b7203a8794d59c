"""The local result: a new branch and a patch. Nothing else in the user's repository is written to."""

from itertools import count

from reviewer.change.git import Git
from reviewer.change.revisions import find_commit
from reviewer.repair.job import Workshop
from reviewer.repair.records import DIRECTORY, PATCH
from reviewer.repair.stops import stop_no_more


def deliver(shop: Workshop, user: Git, kind: str) -> str:
    """The line that says where the repair is."""
    head = shop.worktree.commit
    stem = f"reviewer-{kind}-{head[:7]}"
    names = (f"{stem}-{n}" if n > 1 else stem for n in count(1))
    branch = next(name for name in names if not find_commit(user, f"refs/heads/{name}"))
    shop.store.git.run("update-ref", "refs/heads/repair", head)
    quietly = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-maintenance", "--no-recurse-submodules")
    user.with_environ(GIT_ALLOW_PROTOCOL="file").run("fetch", *quietly, str(shop.store.git.cwd), "refs/heads/repair")
    # From here the run is as good as done, and a stopped one must leave no branch.
    stop_no_more()
    shop.records.save(PATCH, shop.store.patch(shop.start, head))
    user.run("update-ref", "-m", f"reviewer {kind}", f"refs/heads/{branch}", head, "")
    return f"Take it with `git merge {branch}`, or `git apply {DIRECTORY}/{PATCH}`."
