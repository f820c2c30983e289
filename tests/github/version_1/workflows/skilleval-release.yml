name: skilleval release gate
# To hold back a release, call this workflow from the one that publishes, and `need` it.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
    inputs:
      accept:
        description: To accept what the last run on this commit found, say why.
        type: string
  workflow_call:
    secrets:
      ANTHROPIC_API_KEY:
        required: false
    outputs:
      verdict:
        description: pass, fail or error
        value: ${{ jobs.gate.outputs.verdict }}
      cost-usd:
        description: What the run spent
        value: ${{ jobs.gate.outputs.cost-usd }}
permissions: {}
jobs:
  gate:
    # A second run on the same commit waits, and then reuses the first one's records.
    concurrency: skilleval-release-${{ github.sha }}
    permissions:
      contents: read
      pull-requests: read # the release pull request's records
      statuses: write # this commit's records
    runs-on: ubuntu-latest
    outputs:
      verdict: ${{ steps.skilleval.outputs.verdict }}
      cost-usd: ${{ steps.skilleval.outputs.cost-usd }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - id: skilleval
        uses: example/skilleval-action@0123456789012345678901234567890123456789
        with:
          api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          mode: release
          accept: ${{ inputs.accept }}
