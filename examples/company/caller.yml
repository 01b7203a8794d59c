# Save as .github/workflows/review.yml in each repository, and replace ORG/workflows with where quorum-review.yml is.
# Require the commit status "Quorum Review", not this job.
name: Review

on:
  pull_request:
    types: [opened, synchronize, reopened, ready_for_review, edited, labeled, unlabeled]
  issue_comment: # zizmor: ignore[dangerous-triggers] nothing is checked out or run, and commands need write access
    types: [created]
  pull_request_review_comment:
    types: [created]
  pull_request_review: # a command in a review's summary, and `bots` in the configuration
    types: [submitted]
  merge_group:
  workflow_dispatch:
    inputs:
      pull_request:
        description: Number of the pull request to review
        required: true

permissions: {}

jobs:
  review:
    uses: ORG/workflows/.github/workflows/quorum-review.yml@main # zizmor: ignore[unpinned-uses] it follows the policy
    permissions:
      contents: read # fetch the commits
      issues: write # keep lessons, and read triage's correction rate
      pull-requests: write # comment and react
      statuses: write # set the gate
    secrets:
      ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
