"""Each fault at each outbound call of a run, once and from then on."""

import random
import signal

import pytest

from tests.faults.conversations import CONVERSATIONS, ConversationStage
from tests.faults.injection import FAULTS
from tests.faults.stage import SCENES, Stage

SAMPLE = 1


@pytest.fixture(params=[*SCENES, *CONVERSATIONS])
def stage(request, github, action, models):
    action.inputs["github_token"] = github.token(writes=["statuses", "pull-requests", "contents", "issues"])
    # A signal that came after its run had ended would otherwise end the tests.
    before = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    yield (Stage if request.param in SCENES else ConversationStage)(request.param, github, action, models)
    signal.signal(signal.SIGTERM, before)


def play(stage, case):
    """A timeout is a real silence, so the caller's patience is shortened to sit through it."""
    if case.fault != "timeout":
        return stage.play(case)
    if case.call.channel == "model":
        return stage.play(case, timeout_minutes=0.2)
    with pytest.MonkeyPatch.context() as patch:
        if case.call.channel == "git":
            patch.setattr("reviewer.change.fetch._SECONDS", 4)
        else:
            patch.setattr("reviewer.github.api.TIMEOUT", 0.5)
        return stage.play(case)


def test_a_sample_of_faults_breaks_no_promise(stage, fast_forward, request):
    quick = stage.cases([fault for fault in FAULTS if fault != "timeout"])
    sample = random.Random(request.node.name).sample(quick, SAMPLE)
    assert [broken for case in sample for broken in play(stage, case)] == []


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_no_fault_at_any_call_breaks_a_promise(stage, fast_forward, fault, record_property):
    cases = stage.cases([fault])
    record_property("cases", len(cases))
    broken = [broken for case in cases for broken in play(stage, case)]
    assert not broken, "\n".join(broken)
