# The command line with Claude Code, which the Action's image does not hold. It posts no comments and sets no status:
# the job fails unless the review passes. Store what `claude setup-token` prints as the secret CLAUDE_CODE_OAUTH_TOKEN.
name: Review with Claude Code

on:
  pull_request:

permissions: {}

concurrency:
  group: claude-review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    name: Run the reviewer
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
    steps:
      # Before the checkout, so that no file of the pull request has a say in what is installed.
      - name: Install the reviewer and Claude Code
        run: | # zizmor: ignore[adhoc-packages] pin both to what you have checked
          pipx install "git+https://github.com/OWNER/quorum-review@v1"
          npm install --global @anthropic-ai/claude-code@2.1.358
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Review
        env:
          CLAUDE_CODE_OAUTH_TOKEN: ${{ secrets.CLAUDE_CODE_OAUTH_TOKEN }}
          REVIEWER_MODELS: claude-cli:claude-sonnet-5-6, claude-cli:claude-opus-5-5
          RANGE: ${{ github.event.pull_request.base.sha }}...${{ github.event.pull_request.head.sha }}
        run: reviewer review "$RANGE" --format markdown >>"$GITHUB_STEP_SUMMARY"
