# Claude on Amazon Bedrock. The role needs bedrock:InvokeModel and bedrock:InvokeModelWithResponseStream.
# With an API key, drop the first step and `id-token`, and set AWS_BEARER_TOKEN_BEDROCK and AWS_REGION in `env`.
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
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read # fetch the commits
      id-token: write # sign in without a stored key
      issues: write # keep lessons
      pull-requests: write # comment and react
      statuses: write # set the gate
    concurrency:
      group: review-${{ github.event_name }}-${{ github.event.comment.id || github.event.pull_request.number || github.run_id }}
      cancel-in-progress: true
    steps:
      - uses: aws-actions/configure-aws-credentials@v6 # zizmor: ignore[unpinned-uses] pin it to a release's commit
        with:
          role-to-assume: ${{ vars.AWS_ROLE_ARN }}
          aws-region: us-east-1
      - uses: OWNER/quorum-review@v1 # zizmor: ignore[unpinned-uses] pin it to a release's commit
        with:
          fail_step: false
          models: |
            bedrock:global.anthropic.claude-sonnet-5-6
            bedrock:global.anthropic.claude-opus-5-5
            bedrock:global.anthropic.claude-sonnet-5-5
