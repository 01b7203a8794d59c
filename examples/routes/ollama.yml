# Ollama on a self-hosted runner. The Action runs in a container, to which the runner is 172.17.0.1 and not localhost.
# Start the server there: OLLAMA_HOST=172.17.0.1:11434 OLLAMA_CONTEXT_LENGTH=65536 ollama serve
# Save as .github/workflows/review.yml, and require the commit status "Quorum Review", not this job.
name: Review

on:
  pull_request:
    types: [opened, synchronize, reopened, ready_for_review, edited]
  issue_comment: # zizmor: ignore[dangerous-triggers] nothing is checked out or run, and commands need write access
    types: [created]
  pull_request_review_comment:
    types: [created]
  merge_group:

permissions: {}

jobs:
  review:
    name: Run the reviewer
    if: >-
      (github.event.action != 'edited' || github.event.changes.base)
      && (!github.event.issue || github.event.issue.pull_request)
      && (!github.event.comment || (github.event.comment.user.type != 'Bot' && (
      contains(github.event.comment.body, '/reviewer')
      || (github.event.comment.in_reply_to_id && github.event.pull_request.head.repo.full_name == github.repository
      && !contains(fromJSON('["done","done.","fixed","fixed.","thanks","thanks!","thank you","ok","👍"]'), github.event.comment.body)))))
    runs-on: [self-hosted, linux] # zizmor: ignore[self-hosted-runner] nothing of the pull request is run
    timeout-minutes: 20
    permissions:
      contents: read # fetch the commits
      issues: write # keep lessons
      pull-requests: write # comment and react
      statuses: write # set the gate
    concurrency:
      group: review-${{ github.event_name }}-${{ github.event.comment.id || github.event.pull_request.number || github.run_id }}
      cancel-in-progress: true
    steps:
      - uses: OWNER/quorum-review@v1 # zizmor: ignore[unpinned-uses] pin it to a release's commit
        with:
          fail_step: false
          models: |
            compatible:qwen3:32b@http://172.17.0.1:11434
            compatible:gemma3:27b@http://172.17.0.1:11434
