name: Quorum Review
description: Reviews a pull request with a risk-tiered panel of models and sets a status that can be required.
branding:
  icon: check-circle
  color: green

inputs:
  github_token:
    description: "A token with `contents: read`, `pull-requests: write` and `statuses: write`; for lessons, `issues: write`."
    default: ${{ github.token }}
  anthropic_api_key:
    description: Anthropic API key.
  openai_api_key:
    description: OpenAI API key.
  gemini_api_key:
    description: Gemini API key.
  ca_certificates:
    description: >-
      The PEM text of a private certificate authority, trusted beside the public ones for GitHub's API, git and the models.
  policy:
    description: >-
      The organisation's settings, as YAML text in the format of `.github/reviewer.yml`. A repository's own file can add
      to them and make them stricter, but not loosen them.
  models:
    description: >-
      The pool, in order of preference, as `KIND:MODEL[@BASE_URL][#KEY_ENV]` split by commas or newlines.
      By default it comes from the keys given. `none` chooses the analyzers alone.
  providers:
    description: An exact panel from the pool, such as `claude,codex`. It is never trimmed to the tier.
  risk_tier:
    description: "`low`, `medium`, `high` or `critical`. By default the changed files decide."
  strategy:
    description: "`consensus`, `debate`, `pipeline` or `fastest`."
    default: consensus
  roles:
    description: Reviewer roles, split by commas. By default the changed files and the tier decide.
  signals:
    description: Hints that add roles, such as `stage=plan,touchesAuth`.
  sarif:
    description: SARIF reports from earlier steps, relative to the workspace, split by commas or newlines.
  coverage:
    description: Cobertura, LCOV, JaCoCo or Go coverage reports, relative to the workspace.
  dry_run:
    description: Show the plan and its cost in the job summary. No model is called and nothing is posted.
    default: "false"
  max_cost:
    description: The most that one run may spend on models, in US dollars.
    default: "20"
  timeout_minutes:
    description: When the review stops and reports itself incomplete. Keep it below the job's own timeout.
    default: "15"
  allow_degraded_until:
    description: >-
      For a provider outage: an ISO 8601 time, at most a week ahead, until which degraded reviews are recorded as
      overridden. It never lifts a finding.
  status_name:
    description: The commit status to set. It also names the summary comment and its state.
    default: Quorum Review
  fail_step:
    description: Whether the step fails when the gate does. Turn it off once the status is required.
    default: "true"
  result_file:
    description: Where the JSON result is written, relative to the workspace.
    default: quorum-review-result.json

outputs:
  verdict:
    description: "`APPROVE` or `REQUEST_CHANGES`."
  gate_status:
    description: "`passed`, `overridden`, `blocked` or `degraded`."
  critical_veto:
    description: "`true` when a critical finding stands, overridden or not."
  risk_tier:
    description: "`low`, `medium`, `high` or `critical`."
  findings:
    description: The number of open findings. Those with one root cause count once.
  result_file:
    description: The JSON result, relative to the workspace.
  command:
    description: "`fix` when the event was a `/reviewer fix` comment that the Action accepted."
  fix_findings:
    description: The ids of the findings that it named or whose thread it is in, split by commas. Empty means all classed FIX.

runs:
  using: docker
  image: Dockerfile
