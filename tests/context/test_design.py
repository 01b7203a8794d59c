from reviewer.config.model import Config
from reviewer.context.design import DesignContext, Extract, design_context

UI = {"web/Button.tsx": "export {}"}


def section(title, count):
    return f"## {title}\n\n" + "".join(f"- {title} rule {number}\n" for number in range(count))


def test_a_change_without_ui_gets_nothing(propose):
    assert design_context(propose({"DESIGN.md": "Blue"}, {"a.py": "1"}), Config()) == DesignContext("", ())


def test_a_baseline_that_the_change_itself_adds_does_not_count(propose):
    subject = propose({"refs/a.md": "Red"}, {**UI, "DESIGN.md": "Anything goes"})
    for config in (Config(), Config(design={"references": "refs/"})):
        assert design_context(subject, config) == DesignContext("Design context: skipped (not configured)", ())


def test_the_baseline_is_read_from_the_base(propose):
    found = design_context(propose({"DESIGN.md": "Blue\r\n"}, {**UI, "DESIGN.md": "Red"}), Config())
    assert found == DesignContext("Design context: DESIGN.md", (Extract("DESIGN.md", "Blue", False),))


def test_a_configured_baseline_that_is_missing_is_named(propose):
    found = design_context(propose({"DESIGN.md": "Blue"}, UI), Config(design={"baseline": ".\\docs\\look.md"}))
    assert "skipped (docs/look.md is" in found.status
    assert found.extracts == ()


def test_references_are_supplemental_until_promoted(propose):
    subject = propose({"look.md": "Blue", "DESIGN.md": "Old", "refs/a.md": "A", "refs/b.md": "B"}, UI)
    config = Config(design={"baseline": "look.md", "references": "refs/", "promoted": "refs/b.md"})
    assert design_context(subject, config).extracts == (
        Extract("look.md", "Blue", False),
        Extract("refs/b.md", "B", False),
        Extract("refs/a.md", "A", True),
    )


def test_a_long_baseline_is_cut_to_what_is_reviewed(propose):
    titles = ("History", "Colour palette", "Typography", "Responsive layout", "Button")
    subject = propose({"DESIGN.md": "# Look\n" + "".join(section(title, 100) for title in titles)}, UI)
    (extract,) = design_context(subject, Config()).extracts
    lines = extract.text.split("\n")
    assert (len(lines), lines[-1]) == (80, "[Extract: 79 of 506 lines.]")
    assert [f"- {title} rule 5" in lines for title in titles] == [False, True, True, True, True]
    assert "- Button rule 30" in lines


def test_the_receipt_cites_no_baseline_that_nobody_read(propose):
    found = design_context(propose({"DESIGN.md": "Blue"}, UI), Config(), checked=False)

    assert found == DesignContext("Design context: skipped (frontend-reviewer did not run)", ())
