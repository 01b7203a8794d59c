# Save as .github/workflows/fix.yml, beside review.yml. This one RUNS the pull request's code: read docs/repair.md.
# Set repair.test_command in .github/reviewer.yml, and adapt the three marked places to your project.
name: Fix

on:
  issue_comment: # zizmor: ignore[dangerous-triggers] only a writer's command counts, and only on a branch of this repository
    types: [created]
  # For unasked repairs. They also need the variable REVIEW_AUTOMATIC_REPAIR set to true, and in the configuration
  # `repair.automatic: true` and `triage.mode: enforce`. A class is final after 15 minutes, hence a schedule.
  schedule:
    - cron: "7,37 * * * *"

permissions: {}

jobs:
  choose:
    name: Choose the pull requests
    if: >-
      (github.event.issue.pull_request && startsWith(github.event.comment.body, '/reviewer fix'))
      || (github.event_name == 'schedule' && vars.REVIEW_AUTOMATIC_REPAIR == 'true')
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      pull-requests: read # see where the branch lives
    outputs:
      numbers: ${{ steps.asked.outputs.numbers || steps.recent.outputs.numbers }}
    steps:
      - name: Check the commenter's write access
        id: asked
        if: github.event_name == 'issue_comment'
        env:
          GH_TOKEN: ${{ github.token }}
          COMMENTER: ${{ github.event.comment.user.login }}
          NUMBER: ${{ github.event.issue.number }}
        run: |
          permission=$(gh api "repos/$GITHUB_REPOSITORY/collaborators/$COMMENTER/permission" --jq .permission)
          home=$(gh api "repos/$GITHUB_REPOSITORY/pulls/$NUMBER" --jq .head.repo.full_name)
          if [[ ($permission == admin || $permission == write) && $home == "$GITHUB_REPOSITORY" ]]; then
            echo "numbers=[$NUMBER]" >> "$GITHUB_OUTPUT"
          fi
      - name: List this repository's recently active pull requests
        id: recent
        if: github.event_name == 'schedule'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          numbers=$(gh api "repos/$GITHUB_REPOSITORY/pulls?sort=updated&direction=desc&per_page=20" --jq '
            map(select(.head.repo.id == .base.repo.id and (.draft | not) and (.updated_at | fromdate) > now - 7200))
            | map(.number) | tojson')
          echo "numbers=$numbers" >> "$GITHUB_OUTPUT"

  fix:
    name: Repair
    needs: choose
    if: needs.choose.outputs.numbers != '' && needs.choose.outputs.numbers != '[]'
    strategy:
      fail-fast: false
      matrix:
        number: ${{ fromJSON(needs.choose.outputs.numbers) }}
    runs-on: ubuntu-latest
    timeout-minutes: 90
    permissions:
      contents: write # push the repair
      pull-requests: write # say how it went, and review the new head
      statuses: write # set the new head's gate
      issues: read # the tracking issue, for that review's triage
    concurrency:
      group: fix-${{ matrix.number }}
      cancel-in-progress: false
    steps:
      # The default branch. The pull request itself is fetched into a scratch worktree.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      # 1. Your project's toolchain. Leave caching off: the pull request's code must not write the default branch's.
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"
      # 2. Pin this to a release's commit.
      - name: Install the reviewer
        run: pipx install "git+https://github.com/OWNER/quorum-review@v1"
      - name: Repair, push and review again
        env:
          GITHUB_TOKEN: ${{ github.token }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          NUMBER: ${{ matrix.number }}
          # 3. Installs the pull request's dependencies, without the token or the key.
          SETUP: python -m pip install --editable . pytest
        run: |
          options=(--push) # add --auto-merge, or --wait-minutes 10 for another bot's re-review
          if [[ $GITHUB_EVENT_NAME == schedule ]]; then options+=(--automatic); fi
          reviewer fix --pr "$NUMBER" --setup-command "$SETUP" "${options[@]}"
      - name: Show the records
        if: always()
        run: cat _workspace/0*.md 2>/dev/null | head -c 900000 >> "$GITHUB_STEP_SUMMARY" || true
