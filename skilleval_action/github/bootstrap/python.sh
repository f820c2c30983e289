#!/usr/bin/env bash
# Makes the action's own Python, from hashed locks. The caller's PATH and packages stay as they are.
# Sets the output `python`, or leaves it unset when the runner has no Python that will do.
set -euo pipefail

# Away from the checkout, where a pull request could put a .python-version, uv.toml or pip.py.
cd "$GITHUB_ACTION_PATH"
base=${SKILLEVAL_BASE_PYTHON:-python3}
uv_lock=skilleval_action/github/bootstrap/uv.txt

identify='
import hashlib, importlib.util, pathlib, sys, sysconfig
assert (3, 11) <= sys.version_info[:2] <= (3, 14) and importlib.util.find_spec("pip")
lock = pathlib.Path("requirements.lock").read_bytes()
print(sysconfig.get_config_var("SOABI") + "-" + hashlib.sha256(lock).hexdigest()[:16], sys.executable)'
if ! found=$("$base" -I -c "$identify" 2>/dev/null); then
  [[ -z ${SKILLEVAL_BASE_PYTHON:-} ]] && exit 0
  echo "::error title=skilleval::$base does not run. Put Python 3.11 to 3.14, with pip, on PATH."
  exit 2
fi
read -r identity base <<<"$found"

libraries=$RUNNER_TOOL_CACHE/skilleval/$identity
if [[ ! -d $libraries ]]; then
  mkdir -p "$RUNNER_TOOL_CACHE/skilleval"
  scratch=$(mktemp -d "$libraries.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  PIP_ROOT_USER_ACTION=ignore "$base" -I -m pip install --quiet --disable-pip-version-check \
    --no-compile --no-deps --require-hashes --only-binary :all: --target "$scratch/uv" -r $uv_lock
  "$scratch/uv/bin/uv" pip install --quiet --no-config --cache-dir "$scratch/downloads" \
    --python "$base" --no-deps --require-hashes --only-binary :all: \
    --target "$scratch/$identity" -r requirements.lock
  # Moved in whole, so that a cancelled job leaves nothing half installed.
  mv "$scratch/$identity" "$RUNNER_TOOL_CACHE/skilleval/" || [[ -d $libraries ]]
fi

environment=$RUNNER_TEMP/skilleval-python
"$base" -I -m venv --clear --without-pip "$environment"
packages=("$environment"/lib/python*/site-packages)
printf '%s\n' "$PWD" "$libraries" >"${packages[0]}/skilleval.pth"
echo "python=$environment/bin/python" >>"$GITHUB_OUTPUT"
