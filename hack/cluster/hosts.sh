# shellcheck shell=bash disable=SC2154
# Hosts: each is the first process of its own namespaces, so that one signal ends all of it.

fail() {
  echo "cluster.sh: $*" >&2
  exit 1
}

wait_for() {
  local deadline=$((SECONDS + ${CLUSTER_PATIENCE_S:-180}))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || fail "timed out waiting for: $*"
    sleep 0.3
  done
}

show_log_tails() { tail -n 8 "$dir"/logs/*.log >&2 || true; }

# boot HOST NETWORK_FILE FUNCTION [ARG...]. The folder is on the command line for is_running to find.
boot() {
  setsid nsenter --net="$2" \
    unshare --pid --fork --kill-child --mount --propagation slave --mount-proc --uts --ipc --cgroup \
    "$self" _host "$dir" "${@:3}" </dev/null >>"$dir/logs/$1.log" 2>&1 &
  echo $! >"$dir/$1.pid"
  disown
}

# A recorded process id may have been given to another process since.
is_running() { [[ -f $dir/$1.pid ]] && grep -qszxF "$dir" "/proc/$(<"$dir/$1.pid")/cmdline"; }

halt() {
  if is_running "$1"; then kill -KILL "$(<"$dir/$1.pid")"; fi
  rm -f "$dir/$1.pid"
}

# on_host HOST CMD...
on_host() {
  is_running "$1" || fail "$1 is not running"
  local ns
  ns=/proc/$(<"$dir/$1.pid")/ns
  nsenter --mount="$ns/mnt" --net="$ns/net" --uts="$ns/uts" --pid="$ns/pid_for_children" "${@:2}"
}

remove_network() { [[ ! -e /run/netns/$1 ]] || ip netns del "$1"; }
