name: Stand-in for actions/upload-artifact
description: Keeps a folder's content, a file, or what a pattern matches.
inputs:
  name: {description: The artifact}
  path: {description: What to keep}
  archive: {description: False takes one file and is named after it}
  overwrite: {description: Ignored}
  retention-days: {description: Ignored}
outputs:
  artifact-url:
    description: Its address
    value: ${{ steps.copy.outputs.url }}
runs:
  using: composite
  steps:
    - id: copy
      shell: bash
      env:
        NAME: ${{ inputs.name }}
        WHAT: ${{ inputs.path }}
        ARCHIVE: ${{ inputs.archive }}
      run: |
        [[ $ARCHIVE != false || (-f $WHAT && ${WHAT##*/} == "$NAME") ]] || exit 1
        [[ $ARCHIVE == false ]] && id=8 || id=7
        [[ $NAME != "${LAB_LOST_ARTIFACT:-}" ]] || exit 1
        rm -rf "${LAB_ARTIFACTS:?}/$NAME" && mkdir -p "$LAB_ARTIFACTS/$NAME"
        [[ -d $WHAT ]] && WHAT=$WHAT/*
        cp -r $WHAT "$LAB_ARTIFACTS/$NAME"
        echo "url=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID/artifacts/$id" >>"$GITHUB_OUTPUT"
