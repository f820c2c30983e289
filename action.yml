name: skilleval
description: Runs the evals of changed Agent Skills, and fails only when quality drops beyond noise.
author: The skilleval contributors
branding:
  icon: check-circle
  color: green

inputs:
  api-key:
    description: The model provider's key, from a secret. Other credentials go in the step's `env`.
  token:
    description: The GitHub token, for the comment, the status and fetching commits.
    default: ${{ github.token }}
  agent:
    description: "`claude`, `pi`, `codex`, `copilot`, `gemini` or `opencode`. skilleval.toml on the base branch wins over this."
  model:
    description: The model to test; several, with commas. skilleval.toml wins over this.
  judge-model:
    description: The model that judges prose claims. skilleval.toml wins over this.
  max-cost:
    description: The cap on one run, in US dollars; 10 by default. skilleval.toml wins over this.
  holdout-path:
    description: A folder of holdout suites kept outside the repository, laid out like it.
  artifact:
    description: The name of the report's artifact. Empty uploads none, and no sessions either.
    default: skilleval-report
  comment-author:
    description: The login that `token` comments as. Needed only with a token of your own.
  check-workflow:
    description: The file name of the pull-request workflow, which `/eval` commands re-run.
    default: skilleval.yml
  mode:
    description: "`auto` goes by the event. `release` gates the commit against the last release. `warm` takes a merged pull request's sessions into the cache."
    default: auto
  accept:
    description: For the release gate, a reason to accept what an earlier run on this commit found.
  stage:
    description: "`all`; or, on many runners, `plan`, `run` or `report`."
    default: all
  shards:
    description: For `plan`, the most runners to use.
    default: "1"
  shard:
    description: For `run`, this runner's number, from the `shards` output.
    default: "1"

outputs:
  verdict:
    description: "`pass`, `fail` (quality dropped) or `error` (not measured). Empty if nothing was checked."
    value: ${{ steps.publish.outputs.verdict }}
  cost-usd:
    description: What this run spent, in US dollars. Empty if that is unknown.
    value: ${{ steps.publish.outputs.cost-usd }}
  report-path:
    description: The folder that holds report.json, report.md and report.html.
    value: ${{ steps.report.outputs.report-path }}
  shards:
    description: From `plan`, the numbers of the runners that have work, as a JSON list.
    value: ${{ steps.plan.outputs.shards }}

runs:
  using: composite
  steps:
    - name: Set up skilleval
      id: own
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/skilleval_action/github/bootstrap/python.sh"

    - name: Get a newer Python
      id: newer
      if: ${{ !steps.own.outputs.python }}
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.12"
        update-environment: false

    - name: Set up skilleval on that Python
      if: ${{ !steps.own.outputs.python }}
      shell: bash
      env:
        SKILLEVAL_BASE_PYTHON: ${{ steps.newer.outputs.python-path }}
      run: bash "$GITHUB_ACTION_PATH/skilleval_action/github/bootstrap/python.sh"

    # -I keeps the pull request's files off Python's path. exec lets a cancel reach Python.
    - name: Plan
      id: plan
      if: inputs.stage != 'run' && inputs.stage != 'report'
      shell: bash
      env:
        SKILLEVAL_TOKEN: ${{ inputs.token }}
        SKILLEVAL_AGENT: ${{ inputs.agent }}
        SKILLEVAL_MODEL: ${{ inputs.model }}
        SKILLEVAL_JUDGE_MODEL: ${{ inputs.judge-model }}
        SKILLEVAL_MAX_COST: ${{ inputs.max-cost }}
        SKILLEVAL_HOLDOUT_PATH: ${{ inputs.holdout-path }}
        SKILLEVAL_COMMENT_AUTHOR: ${{ inputs.comment-author }}
        SKILLEVAL_CHECK_WORKFLOW: ${{ inputs.check-workflow }}
        SKILLEVAL_MODE: ${{ inputs.mode }}
        SKILLEVAL_ACCEPT: ${{ inputs.accept }}
        SKILLEVAL_SHARDS: ${{ inputs.stage == 'plan' && inputs.shards || '' }}
      run: exec "$RUNNER_TEMP/skilleval-python/bin/python" -I -m skilleval_action github plan

    - name: Restore stored sessions
      if: >-
        inputs.stage == 'run' || inputs.stage == 'report' ||
        (inputs.stage != 'plan' && steps.plan.outputs.restore == 'true')
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ~/.cache/skilleval-action/${{ github.repository }}
        key: skilleval-1-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: skilleval-1-

    - name: Set up the sandbox
      if: inputs.stage == 'run' || (inputs.stage != 'plan' && steps.plan.outputs.run == 'true')
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/skilleval_action/github/bootstrap/sandbox.sh"

    - name: Run the evals
      if: inputs.stage == 'run' || (inputs.stage != 'plan' && steps.plan.outputs.run == 'true')
      shell: bash
      env:
        SKILLEVAL_API_KEY: ${{ inputs.api-key }}
        # Only a runner that did not plan has commits to fetch.
        SKILLEVAL_TOKEN: ${{ inputs.stage == 'run' && inputs.token || '' }}
        SKILLEVAL_SHARD: ${{ inputs.shard }}
      run: exec "$RUNNER_TEMP/skilleval-python/bin/python" -I -m skilleval_action github run

    - name: Write the report
      id: report
      if: always() && inputs.stage != 'plan' && inputs.stage != 'run'
      shell: bash
      env:
        SKILLEVAL_ARTIFACT: ${{ inputs.artifact }}
      run: exec "$RUNNER_TEMP/skilleval-python/bin/python" -I -m skilleval_action github report

    - name: Save stored sessions
      if: always() && steps.report.outputs.cache-key
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ~/.cache/skilleval-action/${{ github.repository }}
        key: skilleval-1-${{ steps.report.outputs.cache-key }}

    - name: Upload the report
      id: upload
      if: always() && steps.report.outputs.upload == 'true' && inputs.artifact
      continue-on-error: true
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.report.outputs.report-path }}
        overwrite: true

    # Not zipped, so that the link opens in the browser. `overwrite` goes by `name`.
    - name: Upload the page
      id: page
      if: always() && steps.report.outputs.upload == 'true' && inputs.artifact
      continue-on-error: true
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ inputs.artifact }}.html
        path: ${{ steps.report.outputs.page-path }}
        archive: false
        overwrite: true

    - name: Upload the new sessions, for the default branch
      if: always() && steps.report.outputs.sessions-path && inputs.artifact
      continue-on-error: true
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: skilleval-sessions-${{ steps.report.outputs.cache-key }}
        path: ${{ steps.report.outputs.sessions-path }}
        retention-days: 7

    - name: Give the verdict
      id: publish
      if: always() && inputs.stage != 'plan' && inputs.stage != 'run'
      shell: bash
      env:
        SKILLEVAL_TOKEN: ${{ inputs.token }}
        SKILLEVAL_COMMENT_AUTHOR: ${{ inputs.comment-author }}
        SKILLEVAL_CHECK_WORKFLOW: ${{ inputs.check-workflow }}
        SKILLEVAL_ARTIFACT_URL: ${{ steps.page.outputs.artifact-url || steps.upload.outputs.artifact-url }}
      run: exec "$RUNNER_TEMP/skilleval-python/bin/python" -I -m skilleval_action github publish
