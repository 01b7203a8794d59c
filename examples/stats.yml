# Optional, beside review.yml: keeps the weekly report in one tracking issue.
# With `triage.mode: enforce`, reviews read the correction rate from that issue.
name: Review statistics

on:
  schedule:
    - cron: "17 4 * * 1" # a quiet hour, as the token's rate limit is shared with reviews
  workflow_dispatch:

permissions: {}

concurrency:
  group: review-statistics
  cancel-in-progress: false

jobs:
  stats:
    name: Write the report
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      issues: write # keep the tracking issue
      pull-requests: read # read each review's stored state
      statuses: read # tell an App that reviews from one that imitates it
    steps:
      # Pin this to a release's commit.
      - name: Install the reviewer
        run: pipx install "git+https://github.com/OWNER/quorum-review@v1"
      - name: Report
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: reviewer stats >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the log
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: medium-comments-log
          path: medium-comments-log.json
