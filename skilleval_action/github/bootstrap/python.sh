#!/usr/bin/env bash
# Makes the action's own Python, from hashed locks. The caller's PATH and packages stay as they are.
# Sets the output `python`, or leaves it unset when the runner has no Python that will do.
set -euo pipefail

# Away from the checkout, where a pull request could put a .python-version, uv.toml or pip.py.
cd "$GITHUB_ACTION_PATH"
base=${SKILLEVAL_BASE_PYTHON:-python3}
uv_lock=skilleval_action/github/bootstrap/uv.txt
download_seconds=300

fail() {
  echo "::error title=skilleval::$*"
  exit 2
}
download() {
  local status=0
  # macOS has no `timeout`. There the installers' own limits on each request must do.
  if command -v timeout >/dev/null; then set -- timeout -k 10 $download_seconds "$@"; fi
  "$@" </dev/null || status=$?
  case $status in
    0) ;;
    124 | 137) fail "A download did not finish in $download_seconds s. Run the job again." ;;
    *) fail "skilleval's libraries could not be installed. The installer's message is above." ;;
  esac
}

# setup-python's builds look for their library only where GitHub's own runners keep it.
library_folder=
if [[ $base == */bin/* ]] && compgen -G "${base%/bin/*}/lib/libpython3*.so*" >/dev/null; then
  library_folder=${base%/bin/*}/lib
  export LD_LIBRARY_PATH=$library_folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
fi

identify='
import hashlib, importlib.util, pathlib, sys, sysconfig
assert (3, 11) <= sys.version_info[:2] <= (3, 14), sys.version
assert importlib.util.find_spec("pip"), "it has no pip"
lock = pathlib.Path("requirements.lock").read_bytes()
print(sysconfig.get_config_var("SOABI") + "-" + hashlib.sha256(lock).hexdigest()[:16], sys.executable)'
errors=$RUNNER_TEMP/skilleval-python.log
if ! found=$("$base" -I -c "$identify" 2>"$errors"); then
  [[ -z ${SKILLEVAL_BASE_PYTHON:-} ]] && exit 0
  fail "$base does not run ($(tail -n 1 "$errors")). Put Python 3.11 to 3.14, with pip, on PATH."
fi
read -r identity base <<<"$found"

libraries=$RUNNER_TOOL_CACHE/skilleval/$identity
if [[ ! -d $libraries ]]; then
  mkdir -p "$RUNNER_TOOL_CACHE/skilleval"
  scratch=$(mktemp -d "$libraries.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  export PIP_ROOT_USER_ACTION=ignore
  download "$base" -I -m pip install --quiet --disable-pip-version-check \
    --no-compile --no-deps --require-hashes --only-binary :all: --target "$scratch/uv" -r $uv_lock
  download "$scratch/uv/bin/uv" pip install --quiet --no-config --cache-dir "$scratch/downloads" \
    --python "$base" --no-deps --require-hashes --only-binary :all: \
    --target "$scratch/$identity" -r requirements.lock
  # Moved in whole, so that a cancelled job leaves nothing half installed.
  mv "$scratch/$identity" "$RUNNER_TOOL_CACHE/skilleval/" || [[ -d $libraries ]]
fi

environment=$RUNNER_TEMP/skilleval-python
"$base" -I -m venv --clear --without-pip "$environment"
packages=("$environment"/lib/python*/site-packages)
printf '%s\n' "$PWD" "$libraries" >"${packages[0]}/skilleval.pth"
if [[ -n $library_folder ]]; then
  # Later steps start without this one's environment.
  rm "$environment/bin/python"
  ln -s "$base" "$environment/bin/python-itself"
  cat >"$environment/bin/python" <<EOF
#!$BASH
export LD_LIBRARY_PATH=$(printf %q "$library_folder")\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}
exec $(printf %q "$environment/bin/python-itself") "\$@"
EOF
  chmod +x "$environment/bin/python"
fi
echo "python=$environment/bin/python" >>"$GITHUB_OUTPUT"
