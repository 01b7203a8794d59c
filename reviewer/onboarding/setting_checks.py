"""Lists the settings in force, where each came from, and those that have no effect."""

from collections.abc import Generator, Iterator, Sequence

from reviewer.change.withheld import idle_entries
from reviewer.config.file import load_config
from reviewer.config.model import CONFIG_PATH, Config
from reviewer.config.policy import Settings, combine, parse_policy, shown
from reviewer.config.when import named_rules, refused_in_rules
from reviewer.domain.change import Tree
from reviewer.domain.errors import UsageError
from reviewer.onboarding.diagnosis import Diagnosis
from reviewer.onboarding.workflows import EXPRESSION, ActionStep
from reviewer.report.escaping import shorten

_ALWAYS_LISTED = ("mode", "block_on")
_LISTED_APART = ("name", "when", "locked")


def check_settings(
    tree: Tree, policy: Config | None, uses: Sequence[ActionStep]
) -> Generator[Diagnosis, None, Settings]:
    """Returns the settings that the other checks go by. A file that is invalid adds nothing to them."""
    own = Config()
    try:
        own = load_config(tree)
    except UsageError as error:
        yield Diagnosis("fail", "configuration", str(error))
    else:
        yield Diagnosis("ok", "configuration", f"{CONFIG_PATH} is {'valid' if tree.has(CONFIG_PATH) else 'absent'}")
    in_workflow = yield from _workflow_policy(uses, policy)
    settings = combine(policy or in_workflow, own)
    if settings.policy:
        yield Diagnosis("ok", "policy", f"{settings.policy.name} is valid")
    yield from (Diagnosis("ok", "setting", text) for text in _in_force(settings))
    for name, rule in named_rules(settings):
        yield Diagnosis("ok", "setting", f"{name} asks for {shown(rule.settings)}")
    yield from (Diagnosis("warn", "setting", text) for text in (*settings.ignored, *refused_in_rules(settings)))
    # A policy's entries are for many repositories, and need not match in each.
    for glob in idle_entries(own.never_send, tree):
        yield Diagnosis("warn", "configuration", f"`{glob}` under `never_send` matches no file; correct or remove it")
    return settings


def _workflow_policy(uses: Sequence[ActionStep], given: Config | None) -> Generator[Diagnosis, None, Config | None]:
    """Returns the first policy that is written out in a workflow."""
    found = []
    for use in uses:
        text = use.step.inputs.get("policy", "")
        if EXPRESSION in text or (use.elsewhere and not text):
            unseen = f"any that {use.place} gives cannot be read here; to have the settings below show it, use --policy"
            yield from [] if given else [Diagnosis("ok", "policy", unseen)]
            continue
        try:
            found.append(parse_policy(text, "policy"))
        except UsageError as error:
            yield use.fail(str(error))
    if any(found) and any(not use.step.input("policy") and not use.elsewhere for use in uses):
        yield Diagnosis("warn", "policy", "some steps review without it; give the same `policy` to each")
    return next(filter(None, found), None)


def _in_force(settings: Settings) -> Iterator[str]:
    policy = settings.policy
    from_policy, from_own = policy.flattened(only_set=True) if policy else {}, settings.own.flattened(only_set=True)
    for key, value in settings.config.flattened().items():
        if key in from_policy:
            changed = f"the policy and {CONFIG_PATH}" if isinstance(value, tuple | dict) else CONFIG_PATH
            origin = "the policy" if value == from_policy[key] else changed
        else:
            origin = CONFIG_PATH if key in from_own and value == from_own[key] else "the defaults"
        locked = settings.config.locks(key)
        if key not in _LISTED_APART and (origin != "the defaults" or locked or key in _ALWAYS_LISTED):
            yield f"{key} is {shorten(shown(value), 300)}, from {origin}{', locked' if locked else ''}"
