WORKFLOW = """\
on: pull_request
permissions: {}
jobs:
  greet:
    runs-on: ubuntu-latest
    steps:
      - run: |
          echo start
"""
TITLE = '          echo "${{ github.event.pull_request.title }}"\n'
ACTION = """\
name: Greet
description: Greets
inputs:
  who: {description: Who}
runs:
  using: composite
  steps:
    - run: echo "${{ inputs.who }}"
      shell: bash
"""
CI = ".github/workflows/my ci.yaml"


def hits(analysis):
    assert analysis.failures == ()
    return {(claim.path, claim.line, claim.rule, claim.severity) for claim in analysis.claims}


def test_an_outsiders_text_in_a_script_blocks_whatever_the_change_says(analyzed):
    silenced = WORKFLOW.replace("run: |", "run: | # zizmor: ignore[template-injection]") + TITLE
    files = {
        CI: "\ufeff" + silenced.replace("\n", "\r\n"),
        ".github/zizmor.yml": "rules:\n  template-injection:\n    disable: true\n",
        "tools/greet/action.yml": ACTION,
    }
    analysis = analyzed(files, base={CI: WORKFLOW})
    assert hits(analysis) == {
        (CI, 9, "template-injection", "high"),
        ("tools/greet/action.yml", 8, "template-injection", "medium"),
    }
    assert analysis.ran == ("credentials", "zizmor")
    assert (analysis.claims[0].evidence, analysis.claims[0].cwe) == (TITLE.rstrip(), "CWE-94")


def test_text_that_a_maintainer_types_does_not_block(analyzed):
    typed = TITLE.replace("pull_request", "inputs") + TITLE.replace("pull_request.title", "release.body")
    assert {claim.severity for claim in analyzed({CI: WORKFLOW + typed}).claims} == {"medium"}


def test_an_old_fault_in_the_same_script_is_not_the_changes(analyzed):
    assert hits(analyzed({CI: WORKFLOW + TITLE + "          echo end\n"}, base={CI: WORKFLOW + TITLE})) == set()


def test_a_file_that_zizmor_passes_over_is_said_to_be_unaudited(analyzed):
    analysis = analyzed({CI: WORKFLOW, ".github/workflows/broken.yml": "jobs: [\n"})
    assert hits(analysis) == {(".github/workflows/broken.yml", 1, "invalid-input", "medium")}


def test_the_same_holds_when_it_is_the_only_file(analyzed):
    assert hits(analyzed({CI: "name: CI\n"})) == {(CI, 1, "invalid-input", "medium")}
