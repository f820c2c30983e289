name: skilleval baseline
# A push measures the skills that it changed, so that later pull requests need not. The schedule
# measures all, and fails when a new model or agent version has made one worse or needless.
on:
  push:
    branches: ["main"]
  schedule:
    - cron: "17 4 * * 1,4" # GitHub drops a cache after 7 days without use
permissions: {}
concurrency: skilleval-baseline
jobs:
  baseline:
    permissions:
      contents: read
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: example/skilleval-action@0123456789012345678901234567890123456789
        with:
          api-key: ${{ secrets.ANTHROPIC_API_KEY }}
