name: skilleval
# No path filter and no `if`: a required check must report on every pull request.
on:
  pull_request:
    types: [opened, synchronize, reopened, edited, labeled, unlabeled]
  merge_group:
permissions: {}
concurrency:
  group: skilleval-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: ${{ github.event.action == 'synchronize' }}
jobs:
  skilleval:
    permissions:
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
