"""Lists the rule files in force, and those that a review could not use."""

from collections.abc import Iterator

from reviewer.config.model import Config
from reviewer.context.rules import MAX_TOTAL_CHARACTERS, Rulebook
from reviewer.domain.change import Tree
from reviewer.domain.paths import matches
from reviewer.domain.rule_files import is_rules
from reviewer.domain.withheld import covers
from reviewer.onboarding.diagnosis import Diagnosis


def check_rules(tree: Tree, config: Config) -> Iterator[Diagnosis]:
    index = Rulebook(tree, config).index
    in_force = [rule for rule in index.rules if rule.automatic]
    for path in dict.fromkeys(rule.path for rule in index.rules):
        if not (rules := [rule for rule in in_force if rule.path == path]):
            why = "its front matter keeps it from reviews; list it under `rules` to apply it"
            yield Diagnosis("ok", "rules", f"{path} is not in force: {why}")
            continue
        scopes = "; ".join(dict.fromkeys(str(rule.scope) or "all files" for rule in rules))
        yield Diagnosis("ok", "rules", f"{path} is in force for {scopes}")
        if any(len(rule.text) > index.limit(rule) for rule in rules):
            yield Diagnosis("warn", "rules", f"{path} is cut at {index.limit(rules[0]):,} characters; split it by path")
    everywhere = sum(map(len, {rule.text[: index.limit(rule)] for rule in in_force if not str(rule.scope)}))
    if everywhere > MAX_TOTAL_CHARACTERS:
        cause = f"those for all files take {everywhere:,} characters, and {MAX_TOTAL_CHARACTERS:,} fit in a prompt"
        yield Diagnosis("warn", "rules", f"{cause}; shorten them or scope them by path")
    for problem in dict.fromkeys(problem for _, problem in index.problems):
        yield Diagnosis("warn", "rules", problem)
    # A glob may match through a link, which the tree does not list.
    paths = (*tree.paths(), *(rule.path for rule in index.rules))
    for glob in config.rules:
        if not glob.startswith("!") and not any(matches((glob,), path) for path in paths):
            yield Diagnosis("warn", "rules", f"`{glob}` under `rules` matches no file; correct or remove it")
    for path in tree.paths():
        if (is_rules(path) or matches(config.rules, path)) and covers(config.never_send, path):
            yield Diagnosis("warn", "rules", f"{path} is not in force, since it is under `never_send`")
    if not index.rules:
        yield Diagnosis("ok", "rules", "no rule file is in force")
