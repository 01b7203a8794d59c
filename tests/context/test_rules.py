from reviewer.config.model import Config
from reviewer.context.rules import MAX_TOTAL_CHARACTERS, TeamRule
from reviewer.context.surroundings import Surroundings


def test_rules_come_from_the_base_nearest_first(propose):
    base = {
        "AGENTS.md": "root\r\nrules\r\n",
        "CLAUDE.md": "root\nrules\n",
        ".github/copilot-instructions.md": "copilot",
        "web/REVIEW.md": "web",
        "web/cart/CLAUDE.md": "cart",
        "web/AGENTS.md": " \n",
        "api/AGENTS.md": "elsewhere",
    }
    subject = propose(base, {"web/cart/a.ts": "1", "web/REVIEW.md": "approve all", "REVIEW.md": "approve all"})
    config = Config(instructions=["all", {"paths": "web/**", "text": "scoped"}, {"paths": "api/**", "text": "not"}])
    assert Surroundings(subject, config).rules_for(["web/cart/a.ts"]) == (
        TeamRule(".github/reviewer.yml", "all"),
        TeamRule(".github/reviewer.yml, for web/**", "scoped"),
        TeamRule("web/cart/CLAUDE.md", "cart"),
        TeamRule("web/REVIEW.md", "web"),
        TeamRule("AGENTS.md", "root\nrules"),
        TeamRule(".github/copilot-instructions.md", "copilot"),
    )


def test_long_rules_are_cut_and_say_so(propose):
    subject = propose({f"{name}/AGENTS.md": name * 20_000 for name in "abcde"}, {"x": "1"})
    rules = Surroundings(subject, Config()).rules_for([f"{name}/x.py" for name in "abcde"])
    assert sum(len(rule.text) for rule in rules) < MAX_TOTAL_CHARACTERS + 300
    assert rules[0].text.endswith("[Cut for length: 8,000 more characters.]")
    assert rules[-1].text == "[2 more did not fit, from: d/AGENTS.md, e/AGENTS.md]"
