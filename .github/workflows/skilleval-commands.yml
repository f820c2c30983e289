name: skilleval commands
# The action asks GitHub whether the commenter may write before it does anything else, and only the
# default branch is checked out. There is no `concurrency`, so no comment can cancel a run.
on: # zizmor: ignore[dangerous-triggers]
  issue_comment:
    types: [created]
permissions: {}
jobs:
  command:
    if: >-
      github.event.issue.pull_request && github.event.comment.user.type != 'Bot' &&
      startsWith(github.event.comment.body, '/eval')
    permissions:
      actions: write # to re-run the pull request's check
      contents: read
      pull-requests: write # the comment
      statuses: write # the records
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./ # zizmor: ignore[self-repository]
        with:
          api-key: ${{ secrets.ANTHROPIC_API_KEY }}
