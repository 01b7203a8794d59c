# Claude and Gemini on Vertex AI. The service account needs roles/aiplatform.user.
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
      - uses: google-github-actions/auth@v3 # zizmor: ignore[unpinned-uses] pin it to a release's commit
        id: google
        with:
          workload_identity_provider: ${{ vars.GOOGLE_IDENTITY_PROVIDER }}
          service_account: ${{ vars.GOOGLE_SERVICE_ACCOUNT }}
          token_format: access_token
          create_credentials_file: false
      - uses: OWNER/quorum-review@v1 # zizmor: ignore[unpinned-uses] pin it to a release's commit
        with:
          fail_step: false
          models: |
            vertex:claude-sonnet-5-6
            vertex:gemini-4-neon
            vertex:claude-opus-5-5
        env:
          GOOGLE_OAUTH_ACCESS_TOKEN: ${{ steps.google.outputs.access_token }}
          GOOGLE_CLOUD_PROJECT: ${{ vars.GOOGLE_CLOUD_PROJECT }}
