name: skilleval follow-up
# Neither job has the model key or spends anything. Only the default branch is checked out, and
# nothing that a fork's run made is read.
on: # zizmor: ignore[dangerous-triggers]
  workflow_run:
    workflows: [skilleval]
    types: [completed]
  push:
    branches: ["main"]
permissions: {}
jobs:
  # A fork's own run may not comment.
  fork-comment:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      (github.event.workflow_run.head_repository.full_name != github.repository ||
      startsWith(github.event.workflow_run.head_branch, 'dependabot/'))
    permissions:
      contents: read
      pull-requests: write # the comment
      statuses: write # the records
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./ # zizmor: ignore[self-repository]

  # Keeps a merged pull request's sessions, so that the next one on that skill pays for fewer.
  warm:
    if: github.event_name == 'push'
    concurrency: skilleval-warm
    permissions:
      actions: read # the pull request's sessions
      contents: read
      pull-requests: read
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./ # zizmor: ignore[self-repository]
        with:
          mode: warm
