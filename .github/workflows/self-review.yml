name: Self-review

on:
  pull_request:
    types: [opened, synchronize, reopened, ready_for_review, edited]
  issue_comment: # zizmor: ignore[dangerous-triggers] only the default branch is checked out
    types: [created]
  pull_request_review_comment:
    types: [created]
  merge_group:

permissions: {}

jobs:
  review:
    name: Run the review
    if: >-
      (github.event.action != 'edited' || github.event.changes.base)
      && (!github.event.issue || github.event.issue.pull_request)
      && (!github.event.comment || (github.event.comment.user.type != 'Bot' && (
      contains(github.event.comment.body, '/reviewer')
      || (github.event.comment.in_reply_to_id && github.event.pull_request.head.repo.full_name == github.repository
      && !contains(fromJSON('["done","done.","fixed","fixed.","thanks","thanks!","thank you","ok","👍"]'), github.event.comment.body)))))
    runs-on: ubuntu-latest
    timeout-minutes: 25
    permissions:
      contents: read
      issues: write # keep lessons
      pull-requests: write # comments
      statuses: write # the required status
    # A push cancels the review of the commit before it. Each comment has its own group, so it cancels nothing.
    concurrency:
      group: review-${{ github.event_name }}-${{ github.event.comment.id || github.event.pull_request.number || github.run_id }}
      cancel-in-progress: true
    steps:
      # The merged reviewer judges the pull request, whose own code never runs beside the keys.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.repository.default_branch }}
          persist-credentials: false
      - uses: ./ # zizmor: ignore[self-repository] it must be the checkout above
        with:
          anthropic_api_key: ${{ secrets.ANTHROPIC_API_KEY }}
          openai_api_key: ${{ secrets.OPENAI_API_KEY }}
          fail_step: false
