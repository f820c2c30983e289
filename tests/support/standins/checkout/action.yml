name: Stand-in for actions/checkout
description: Depth 1 and no credentials left behind, as the real one with these inputs.
inputs:
  persist-credentials: {description: Ignored}
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        git init -q .
        git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
        git fetch -q --no-tags --depth=1 "$LAB_ORIGIN" "$GITHUB_SHA"
        git checkout -q FETCH_HEAD
