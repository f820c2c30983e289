name: Stand-in for actions/download-artifact
description: Merges the artifacts that match into one folder.
inputs:
  pattern: {description: Which artifacts}
  path: {description: Where to}
  merge-multiple: {description: Ignored}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        PATTERN: ${{ inputs.pattern }}
        FOLDER: ${{ inputs.path }}
      run: |
        mkdir -p "$FOLDER"
        for artifact in "$LAB_ARTIFACTS"/$PATTERN; do cp -r "$artifact/." "$FOLDER"; done
