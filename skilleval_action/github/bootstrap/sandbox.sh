#!/usr/bin/env bash
# Makes bubblewrap work on GitHub's Ubuntu runners. A self-hosted machine is its owner's to change.
set -uo pipefail

works() { command -v socat >/dev/null && bwrap --unshare-all --ro-bind / / true 2>/dev/null; }
install() { sudo -n apt-get install -y -qq --no-install-recommends bubblewrap socat >/dev/null; }

works && exit 0
if [[ ${RUNNER_ENVIRONMENT:-} == github-hosted && ${RUNNER_OS:-} == Linux ]]; then
  install || { sudo -n apt-get update -qq && install; }
  # Ubuntu's AppArmor forbids the user namespaces that bubblewrap is built on.
  works || sudo -n sysctl -q -w kernel.apparmor_restrict_unprivileged_userns=0
fi
works || echo "::warning title=skilleval::This runner has no working sandbox, so cases that" \
  "run commands cannot be measured. Install bubblewrap and socat, and allow user namespaces."
