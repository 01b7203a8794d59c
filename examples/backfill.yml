# Run it once by hand, before requiring the status: it starts review.yml for every open pull request.
name: Backfill reviews

on:
  workflow_dispatch:

permissions: {}

concurrency:
  group: backfill-reviews
  cancel-in-progress: false

jobs:
  backfill:
    name: Start the reviews
    runs-on: ubuntu-latest
    timeout-minutes: 360
    permissions:
      actions: write # start review.yml
      pull-requests: read # list them
      contents: read # find the default branch
    steps:
      - name: Start one review a minute
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        # The pause keeps the reviews within the token's 1,000 requests an hour.
        run: |
          numbers=$(gh pr list --limit 300 --json number,isDraft --jq '.[] | select(.isDraft | not) | .number')
          for number in $numbers; do
            gh workflow run review.yml --field "pull_request=$number"
            sleep 60
          done
