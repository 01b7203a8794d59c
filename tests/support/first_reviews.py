"""Pull requests that the Action has reviewed once, for tests of what happens next."""

import json
from copy import deepcopy

HUB_STATE = ("statuses", "now", "last_ids")
PULL_STATE = ("comments", "line_comments", "reviews")


class FirstReviews:
    """The Action runs once for each distinct start. Later tests get a copy of what that run left behind."""

    _left = {}

    def __init__(self, action, models):
        self.action, self.github, self.models = action, action.github, models

    def __call__(self, base, head, **fields):
        """The pull request, with the run as its `first_run`."""
        github, models = self.github, self.models
        assert not (github.pulls or github.issues or github.requests), "this must come first in its test"
        pull = github.open_pull(base, head, **fields)
        settings = repr((pull.head, fields, self.action.inputs, self.action.env, github.tokens, github.page_size))
        start = (settings.replace(models.url, ""), models.respond)
        if start not in self._left:
            run = self.action.run(pull.event())
            posts = json.dumps({name: getattr(pull, name) for name in PULL_STATE})
            hub = deepcopy({name: getattr(github, name) for name in HUB_STATE})
            self._left[start] = (run, github.url, posts, hub, tuple(github.requests), tuple(models.calls))
        pull.first_run, url, posts, hub, github.requests[:], models.calls[:] = self._left[start]
        vars(pull).update(json.loads(posts.replace(url, github.url)))
        vars(github).update(deepcopy(hub))
        for status in github.statuses:
            status["target_url"] = status["target_url"] and status["target_url"].replace(url, github.url)
        return pull
