"""With a model that is always right, every history that ends in one tree ends in one gate."""

from dataclasses import replace
from datetime import UTC, datetime
from random import Random

import pytest

from reviewer.domain.result import Result, Waiver
from reviewer.llm.model import ProviderError
from reviewer.verdict.gate import decide
from tests.support.memory import review_in_memory, subject_of
from tests.tracking.world import SLOTS, Function, RightModel, World, bugs, edited, shared_edits, sites, sites_named


def differences(world):
    return {name: value for name, value in vars(world).items() if value != getattr(World(), name)}


class Life:
    """One pull request. After each step it is reviewed, and the result is held against the truth."""

    def __init__(self, seed):
        self.seed = seed
        self.random = random = Random(seed)
        self.base = World(load_guard=random.choice(["none", "live", "narrowing"]), middleware=random.random() < 0.15)
        start = {"first": Function("mean", loads=random.random() < 0.6), "takes_head": random.random() < 0.3}
        self.head = replace(self.base, **start, fetch_waits=random.random() < 0.3)
        self.manner = {random.choice(["hasty", "wary"]): random.random() < 0.7, "cites": random.random() < 0.7}
        self.terse, self.sites = random.random() < 0.7, {}
        self.result, self.history, self.story = None, [], []
        self.waivers, self.dismissed = [], {}
        """The sites that a person has dismissed, and whether that is still certain to hold."""

    def live(self, steps):
        self.review()
        for _ in range(steps):
            actions = [self.push] * 6 + [self.push_twice, self.dismiss, self.outage] + [self.revert, self.merge] * 2
            action = self.random.choice(actions)
            self.story.append(action.__name__)
            action()
            self.review()
        assert self.review().calls == [], "\n".join(["a re-run asked a model again", *self.story])

    def push(self):
        self.head = edited(self.head, self.random)

    def push_twice(self):
        self.push()
        self.push()

    def revert(self):
        """Also a reset, and a rebase onto an older base."""
        self.base, self.head = self.random.choice(self.history[-4:])

    def merge(self):
        """Or a rebase: the trees are the same. Where both sides edited one thing, the author's side wins."""
        ((name, value),) = self.random.choice(shared_edits(self.base, self.random)).items()
        if getattr(self.head, name) == getattr(self.base, name):
            self.head = replace(self.head, **{name: value})
        self.base = replace(self.base, **{name: value})

    def dismiss(self):
        if blocking := [finding for finding in self.result.findings if finding.blocking and finding.is_open]:
            finding = self.random.choice(blocking)
            covers = {finding.id: finding.fingerprint}
            self.waivers.append(
                Waiver(kind="dismiss", by="m", at=datetime.now(UTC), reason="r", commit="", findings=covers)
            )
            self.dismissed |= dict.fromkeys(sites_named(finding.body), True)

    def outage(self):
        self.push()
        failing = self.random.choice([("checks",), ("findings", "checks", "verdict", "items")])
        self.review(failing)
        if self.random.random() < 0.5:
            self.random.choice([self.push, self.revert])()

    def review(self, failing=()):
        model = RightModel(self.base, self.head, **self.manner, silent_on=self.already_said())

        def answer(keys, text):
            if any(task in keys for task in failing):
                raise ProviderError("rejected", "it is down")
            return model(keys, text)

        stored = self.result and Result.model_validate_json(self.result.model_dump_json())
        result = review_in_memory(subject_of(self.base.files, self.head.files), answer, stored)
        # As on a pull request, a dismissal ends once its finding has ceased to block or has had another fingerprint.
        standing = {finding.id: finding.fingerprint for finding in result.findings if finding.blocking}
        self.waivers = [waiver for waiver in self.waivers if waiver.findings.items() <= standing.items()]
        self.result = decide(result, self.waivers)
        self.story.append(f"  base {differences(self.base)}, head {differences(self.head)}, {failing}: {model.calls}")
        self.check(failing)
        self.history.append((self.base, self.head))
        return model

    def already_said(self):
        """The sites with a finding on their present code. A terse model does not repeat those, so tracking must."""
        if not (self.terse and self.history):
            return set()
        before, now = sites(*self.history[-1]), sites(self.base, self.head)
        names = {(slot, each.name) for slot, each in self.history[-1][1].functions.items()}
        renamed = {SLOTS[slot] for slot, each in self.head.functions.items() if (slot, each.name) not in names}
        claims = (claim for finding in self.result.findings for claim in finding.members)
        proven = (claim for claim in claims if claim.reported_severity == "high" and not claim.is_unconfirmed)
        places = {(claim.path, claim.line) for claim in proven if claim.tracking.where.body}
        said = {name for name, site in before.items() if (site.path, site.line) in places}
        return (said & set(self.sites.values()) & now.keys()) - renamed

    def check(self, failing):
        for finding in self.result.findings:
            for name in (name for claim in finding.members for name in sites_named(claim.body)):
                assert self.sites.setdefault(finding.id, name) == name, "\n".join(["two bugs share an id", *self.story])
        live = bugs(self.base, self.head)
        if self.history and (self.base, self.head) != self.history[-1]:
            before, now = sites(*self.history[-1]), sites(self.base, self.head)
            # Where nothing but noise has changed, a dismissal must hold. Elsewhere it may end.
            quiet = before == now and replace(self.history[-1][1], noise=self.head.noise) == self.head
            self.dismissed = {name: sure and quiet for name, sure in self.dismissed.items() if name in live or failing}
        blocking = [finding for finding in self.result.findings if finding.blocking and finding.is_open]
        blocked = {
            name
            for finding in blocking
            for claim in finding.members
            if claim.is_open
            for name in sites_named(claim.body)
        }
        must, may = live - set(self.dismissed), live - {name for name, sure in self.dismissed.items() if sure}
        story = "\n".join(map(str, [self.seed, self.manner, *self.story]))
        assert not must or self.result.verdict != "APPROVE", f"green on {must}\n{story}"
        if not failing:
            assert must <= blocked <= may, f"{blocked} block, where {must} must and {may} may\n{story}"
            assert (self.result.verdict == "APPROVE") == (not blocked), story


@pytest.mark.parametrize(
    ("seeds", "steps"), [(range(200), 2), ([392, 743], 14), pytest.param(range(200, 800), 14, marks=pytest.mark.slow)]
)
def test_the_gate_depends_on_the_tree_and_not_on_the_way_there(seeds, steps):
    for seed in seeds:
        Life(seed).live(steps)


def test_a_first_review_of_any_tree_blocks_on_exactly_its_bugs():
    """So the lives, which are held against the same truth, agree with the shortest history too."""
    for seed in range(60):
        life = Life(seed)
        for _ in range(8):
            life.random.choice([life.push, life.push, life.merge])()
        life.review()
