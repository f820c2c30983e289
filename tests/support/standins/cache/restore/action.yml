name: Stand-in for actions/cache/restore
description: Restores the newest entry of the first scope that this event may read.
inputs:
  path: {description: A folder}
  key: {description: Ignored}
  restore-keys: {description: Ignored}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        FOLDER: ${{ inputs.path }}
      run: |
        folder=${FOLDER/#\~/$HOME}
        IFS=: read -ra scopes <<<"$LAB_READABLE_CACHES"
        for scope in "${scopes[@]}"; do
          if [[ -d $scope ]]; then mkdir -p "$folder" && cp -r "$scope/." "$folder" && break; fi
        done
