"""The GitHub Action."""

import logging
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from reviewer.action.cancellation import RunInterrupted, cancellable, ignore_further_signals, reason_for
from reviewer.action.events import Unrelated, route
from reviewer.action.runner import Runner
from reviewer.domain.errors import ReviewerError, UsageError
from reviewer.github.clock import Clock
from reviewer.report.debug import debug_log, environment_mask

if TYPE_CHECKING:
    from reviewer.action.run import ActionRun


def main(environ: Mapping[str, str], clock: Clock = Clock()) -> int:  # noqa: B008 - a Clock is frozen
    with cancellable(), ExitStack() as closing:
        if environ.get("RUNNER_DEBUG") == "1":
            closing.enter_context(debug_log(environment_mask(environ)))
        action = _Action(Runner(environ, in_container=True), clock, closing)
        error = action.attempt(action.start)
        ignore_further_signals()
        return action.finish(error)


class _Action:
    def __init__(self, runner: Runner, clock: Clock, closing: ExitStack) -> None:
        self._runner, self._clock, self._closing = runner, clock, closing
        self._run: ActionRun | None = None

    def start(self) -> None:
        runner = self._runner
        arrival = route(runner.require("GITHUB_EVENT_NAME"), Path(runner.require("GITHUB_EVENT_PATH")).read_bytes())
        if isinstance(arrival, Unrelated):
            runner.log(f"nothing to do: {arrival.why}")
            return
        # Most comments are not commands, and those runs end before the HTTP client is imported.
        from reviewer.action.dispatch import perform
        from reviewer.action.inputs import Inputs
        from reviewer.action.run import ActionRun
        from reviewer.config.certificates import private_authorities

        inputs, problems = Inputs.read(runner.environ, runner.workspace, self._clock.now())
        warn = partial(runner.annotate, "warning")
        self._closing.enter_context(private_authorities(runner.environ, warn, inputs.ca_certificates))
        self._run = ActionRun(inputs, runner, self._clock, bad_inputs=problems)
        perform(self._run, arrival)

    def finish(self, error: BaseException | None) -> int:
        run, publishing_error = self._run, None
        if run and error:
            publishing_error = self.attempt(partial(run.give_up, error))
        if run is None or (published := run.published) is None:
            self._report(error, publishing_error)
            return 0 if error is None else _exit_code(error)
        result = published.result
        showing_error = self.attempt(
            partial(self._runner.show, result, published.links, published.notices, run.inputs.result_file)
        )
        # The first error is in the result, and so has been shown with it.
        self._report(publishing_error, showing_error)
        if publishing_error or showing_error:
            return result.exit_code or ReviewerError.exit_code
        if run.superseded or result.observed or not run.inputs.fail_step:
            return 0
        return error.exit_code if isinstance(error, UsageError) and result.exit_code else result.exit_code

    def attempt(self, step: Callable[[], None]) -> BaseException | None:
        try:
            step()
        except (Exception, RunInterrupted) as error:
            logging.getLogger(__name__).debug("the run failed", exc_info=True)
            return error
        return None

    def _report(self, *errors: BaseException | None) -> None:
        for error in filter(None, errors):
            self._runner.annotate("error", reason_for(error, environment_mask(self._runner.environ)))


def _exit_code(error: BaseException) -> int:
    return error.exit_code if isinstance(error, ReviewerError) else ReviewerError.exit_code
