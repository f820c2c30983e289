name: Stand-in for actions/cache/save
description: Saves to this event's scope. A comment's run has none.
inputs:
  path: {description: A folder}
  key: {description: Ignored}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        FOLDER: ${{ inputs.path }}
      run: |
        folder=${FOLDER/#\~/$HOME}
        [[ $LAB_WRITABLE_CACHE && -d $folder ]] || exit 0
        rm -rf "$LAB_WRITABLE_CACHE" && mkdir -p "$LAB_WRITABLE_CACHE"
        cp -r "$folder/." "$LAB_WRITABLE_CACHE"
