"""A review step's inputs. No endpoint that a workflow names is called, and no secret's value is needed."""

from collections.abc import Iterator
from datetime import datetime
from difflib import get_close_matches
from pathlib import Path

from reviewer.action.inputs import Inputs
from reviewer.config.model import Config
from reviewer.doctor.check import Diagnosis
from reviewer.doctor.jobs import ActionStep
from reviewer.doctor.pool import check_pool
from reviewer.domain.errors import UsageError
from reviewer.llm.pool import resolve_pool
from reviewer.llm.vendors import VENDORS

_EXPRESSION = "${{"
_WORKSPACE = Path("/github/workspace")


def step_problems(use: ActionStep, config: Config, now: datetime) -> Iterator[Diagnosis]:
    yield from _inputs(use, now)
    if use.events != {"merge_group"}:
        yield from _models(use, config, now)


def _inputs(use: ActionStep, now: datetime) -> Iterator[Diagnosis]:
    written = {name: value for name, value in use.step.inputs.items() if value and _EXPRESSION not in value}
    for name in use.step.inputs:
        if name not in Inputs.model_fields:
            (nearest,) = get_close_matches(name[:60], Inputs.model_fields, n=1, cutoff=0)
            yield use.fail(f"the input {name:.60} does not exist and is ignored; the nearest is {nearest}")
        elif name.endswith(("_key", "_token")) and name in written:
            yield use.fail(f"{name} is written in the file; revoke it and pass ${{{{ secrets.{name.upper()} }}}}")
    _, problem = Inputs.read({f"INPUT_{name.upper()}": value for name, value in written.items()}, _WORKSPACE, now)
    if problem:
        yield use.fail(problem)


def _models(use: ActionStep, config: Config, now: datetime) -> Iterator[Diagnosis]:
    models, providers = use.step.input("models"), use.step.input("providers")
    if _EXPRESSION in models + providers:
        return
    keys = {name.upper(): value for name, value in use.step.inputs.items() if name.endswith("_api_key") and value}
    given = {**use.workflow.env, **use.job.env, **use.step.env, **keys}
    urls = {vendor.url_name for vendor in VENDORS.values()}
    try:
        pool = resolve_pool(models, providers, {name: "set" for name in given if given[name] and name not in urls})
    except UsageError as error:
        yield use.fail(str(error))
        return
    for check in check_pool(pool, config, now.date()):
        if check.level != "ok":
            yield check._replace(subject=f"{use.place}, {check.subject}")
