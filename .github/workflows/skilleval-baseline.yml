name: skilleval baseline
# Measures every skill. It fails when small edits have added up to a drop, or when a new model or
# agent version has made a skill worse or needless.
on:
  schedule:
    - cron: "17 4 * * 1,4" # GitHub drops a cache after 7 days without use
permissions: {}
concurrency: skilleval-baseline
jobs:
  baseline:
    permissions:
      contents: write # refs/skilleval/, which name the versions that passed
      pull-requests: read # drops that were accepted
      statuses: read
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./ # zizmor: ignore[self-repository]
        with:
          api-key: ${{ secrets.ANTHROPIC_API_KEY }}
