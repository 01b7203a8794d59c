"""PR-Agent's review of the same pull requests, with the endpoints and the answer that it needs."""

import json
import re
import subprocess
from base64 import b64encode
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote

from benchmarks.speed.runs import Unsound, timed
from tests.support.github import TOKEN, FakeGitHub
from tests.support.github_scenes import MEAN
from tests.support.github_state import NAME, OWNER, REPOSITORY, user
from tests.support.models import FakeModels
from tests.support.protocols import Chat, Usage

ANSWER = f"""```yaml
review:
  estimated_effort_to_review_[1-5]: 2
  relevant_tests: "No"
  key_issues_to_review:
    - relevant_file: {MEAN.path}
      issue_header: {MEAN.title}
      issue_content: {MEAN.body}
      start_line: 2
      end_line: 2
  security_concerns: "No"
```"""


class PeerGitHub(FakeGitHub):
    """PyGithub's objects follow the `url` of each reply, which the Action has no use for."""

    @property
    def root(self):
        return f"{self.env['GITHUB_API_URL']}/repos/{REPOSITORY}"

    def linked(self, pull):
        return pull.json() | {
            "url": f"{self.root}/pulls/{pull.number}",
            "issue_url": f"{self.root}/issues/{pull.number}",
            "changed_files": len(self.repo.git("diff", "--name-only", pull.base, pull.head).split()),
            "commits": 1,
            "labels": [],
        }

    def _api(self, request):
        if (reply := self._extra(request, request.path.removeprefix(f"/repos/{REPOSITORY}"))) is not None:
            return 200, {}, json.dumps(reply).encode()
        status, headers, body = super()._api(request)
        reply = json.loads(body) if status in (200, 201) else None
        for item in reply if isinstance(reply, list) else [reply or {}]:
            if "issuecomment" in item.get("html_url", ""):
                item["url"] = f"{self.root}/issues/comments/{item['id']}"
            if "patch" in item:
                item |= {"additions": item["patch"].count("\n+"), "deletions": item["patch"].count("\n-")}
        return status, headers, json.dumps(reply).encode() if reply else body

    def _extra(self, request, path):
        if path == "":
            return {"url": self.root, "name": NAME, "full_name": REPOSITORY, "owner": user(OWNER)} | {
                "default_branch": "main"
            }
        if path == "/languages":
            return {"Python": 6000, "TypeScript": 2000, "Go": 2000}
        if path.endswith("/labels"):
            return []
        if asked := re.fullmatch(r"/pulls/(\d+)(/commits)?", path):
            pull = self.pulls[int(asked[1])]
            commit = {"sha": pull.head, "html_url": pull.url, "commit": {"message": pull.title}}
            return [commit] if asked[2] else self.linked(pull)
        if path.startswith("/contents/"):
            name = unquote(path.removeprefix("/contents/"))
            command = ["git", "cat-file", "blob", f"{request.query.get('ref', 'main')}:{name}"]
            if (shown := subprocess.run(command, cwd=self.repo.path, capture_output=True)).returncode == 0:
                return {"type": "file", "path": name, "encoding": "base64", "content": b64encode(shown.stdout).decode()}
        return None


class _PeerModel(FakeModels):
    def serve(self, method, path, headers, content):
        body = json.loads(content)
        self.calls.append(SimpleNamespace(text="\n".join(message["content"] for message in body["messages"])))
        return 200, {}, json.dumps(Chat().answer(body["model"], ANSWER, "finished", Usage(1, 1))).encode()


def peer_review(python, github, pull):
    """Its review alone: by default it would also describe the change and suggest improvements."""
    (tokenizers,) = Path(python).parents[1].glob("lib/*/site-packages/litellm/litellm_core_utils/tokenizers")
    event = pull.event(sender=user(pull.author))
    event.payload["pull_request"] = github.linked(pull)
    with _PeerModel() as model:
        env = {
            "GITHUB_TOKEN": TOKEN,
            "GITHUB__BASE_URL": github.env["GITHUB_API_URL"],
            "GITHUB_ACTION_CONFIG__AUTO_DESCRIBE": "false",
            "GITHUB_ACTION_CONFIG__AUTO_IMPROVE": "false",
            "OPENAI_KEY": model.env["OPENAI_API_KEY"],
            "OPENAI__API_BASE": model.env["OPENAI_BASE_URL"],
            "CONFIG__MODEL": "openai/scripted",
            "CONFIG__CUSTOM_MODEL_MAX_TOKENS": "200000",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "TIKTOKEN_CACHE_DIR": str(tokenizers),
        }
        run = timed(github, model, [python, "-I", "-m", "pr_agent.servers.github_action_runner"], event, env)
    if run.finished.code or len(run.calls) != 1 or not any(MEAN.title in each["body"] for each in pull.comments):
        raise Unsound(f"the peer did not publish the model's review:\n{run.finished.log[-3000:]}")
    return run
