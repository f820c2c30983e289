name: Release
# A tag is published only if the bundled skills pass the release gate and the tests pass.
on:
  push:
    tags: ["v*.*.*"]
permissions: {}
jobs:
  gate:
    permissions:
      contents: write # refs/skilleval/, where results outlast the commit's statuses
      pull-requests: read # the release pull request's records
      statuses: write # this commit's records
    uses: ./.github/workflows/skilleval-release.yml # zizmor: ignore[self-repository]
    secrets:
      ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

  build:
    permissions:
      contents: read
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: make test
      - name: Check that the tag is the package's version
        run: test "$(.venv/bin/skilleval --version)" = "skilleval ${GITHUB_REF_NAME#v}"
      - run: .venv/bin/uv build
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: dist
          path: dist
          if-no-files-found: error

  publish:
    needs: [gate, build]
    permissions:
      contents: write # the release
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: dist
          path: dist
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
