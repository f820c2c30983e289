#!/usr/bin/env bash
# Makes bubblewrap work on GitHub's Ubuntu runners. A self-hosted machine is its owner's to change.
set -uo pipefail

apt_seconds=120

installed() { command -v bwrap >/dev/null && command -v socat >/dev/null; }
# As the sandbox does, this mounts a new /proc, which containers often forbid.
start() { bwrap --unshare-all --unshare-user --ro-bind / / --proc /proc true 2>&1; }
# A job in a container is usually root, and has no sudo.
as_root() { if [[ $(id -u) == 0 ]]; then "$@"; else sudo -n "$@"; fi; }
apt() {
  as_root env DEBIAN_FRONTEND=noninteractive timeout -k 10 $apt_seconds \
    apt-get -qq -o DPkg::Lock::Timeout=60 "$@" </dev/null >/dev/null
}
install() { apt install -y --no-install-recommends bubblewrap socat; }
give_up() {
  echo "::warning title=skilleval::This runner has no working sandbox, so cases that run" \
    "commands cannot be measured. $*"
  exit 0
}
hosted() { [[ ${RUNNER_ENVIRONMENT:-} == github-hosted ]]; }

[[ ${RUNNER_OS:-Linux} == Linux ]] || give_up "The sandbox needs a Linux runner."

if ! installed; then
  yourself="Install bubblewrap and socat in an earlier step, or in the runner's or job's image."
  hosted || give_up "$yourself"
  command -v apt-get >/dev/null || give_up "It has no apt-get. $yourself"
  as_root true 2>/dev/null || give_up "The job is not root, and cannot use sudo. $yourself"
  install || { apt update; install; }
  case $? in
    0) ;;
    124 | 137) give_up "apt-get did not finish in $apt_seconds s. Run the job again." ;;
    *) give_up "apt-get failed, as the log shows. $yourself" ;;
  esac
fi

start >/dev/null && exit 0
# Ubuntu's AppArmor forbids the user namespaces that bubblewrap is built on.
switch=/proc/sys/kernel/apparmor_restrict_unprivileged_userns
hosted && echo 0 | as_root tee $switch &>/dev/null
said=$(start) || give_up "bubblewrap cannot start (${said//$'\n'/ }). A job in a container needs" \
  "\`options: --privileged\` under \`container:\`. A machine must allow user namespaces: on" \
  "Ubuntu, sysctl -w kernel.apparmor_restrict_unprivileged_userns=0."
