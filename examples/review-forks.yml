# Optional, beside review.yml: reviews pull requests from forks with no maintainer's `/reviewer review`.
# Anyone who opens one then spends your model budget. Public repositories must allow this trigger by an Actions policy.
name: Review forks

on: # zizmor: ignore[dangerous-triggers] nothing is checked out or run, so add no step that does
  pull_request_target:
    types: [opened, synchronize, reopened, ready_for_review, edited]

permissions: {}

jobs:
  review:
    name: Run the reviewer
    if: >-
      github.event.pull_request.head.repo.full_name != github.repository
      && (github.event.action != 'edited' || github.event.changes.base)
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read # fetch the commits
      issues: read # lessons, and triage's correction rate
      pull-requests: write # comment
      statuses: write # set the gate
    concurrency:
      group: review-fork-${{ github.event.pull_request.number }}
      cancel-in-progress: true
    steps:
      - uses: OWNER/quorum-review@v1 # zizmor: ignore[unpinned-uses] pin it to a release's commit
        with:
          anthropic_api_key: ${{ secrets.ANTHROPIC_API_KEY }}
          policy: ${{ vars.REVIEW_POLICY }} # the review's policy, if it has one
          max_cost: 2
          fail_step: false
