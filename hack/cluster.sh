#!/usr/bin/env bash
# A real multi-node Kubernetes cluster on one Linux machine, with no Docker and no registry.
#
#   cluster.sh up [NODES]          start it (default: 2 nodes)
#   cluster.sh down                stop everything and delete its state
#   cluster.sh is-up               succeed if it is running
#   cluster.sh dir                 print its folder, which holds kubeconfig, logs/ and shared/
#   cluster.sh load IMAGE...       import image archives or OCI folders on every running node
#   cluster.sh stop-node I         cut node I's power
#   cluster.sh start-node I        bring it back, with its disk intact
#   cluster.sh run CMD...          run a command on the cluster's network, where it reaches pods
#   cluster.sh on-node I CMD...    run a command on node I
#
# CLUSTER_NAME (default: tender) tells clusters apart. CLUSTER_API_PORT (default: the first free one from
# 16443) is the API server's port on 127.0.0.1. CLUSTER_PATIENCE_S (default: 180) bounds each wait.
#
# Every host is a set of namespaces. The cluster's network has no route out, and the machine's own network and
# sysctls stay untouched. Nodes have their own /var and /run, and see the rest of this machine's files.
# They see the shared/ folder, and whatever is mounted below it at any time, as /var/shared.
set -euo pipefail
self=$(readlink -f "$0")
# shellcheck source=hack/env.sh
source "$(dirname "$self")/env.sh"

readonly self name=${CLUSTER_NAME:-tender}
readonly dir=/tmp/$name.cluster
readonly control_ip=10.77.0.1 pod_cidr=10.78.0.0/16 service_cidr=10.79.0.0/16 api_service_ip=10.79.0.1
readonly busybox_image=localhost/busybox:1

# shellcheck source=hack/cluster/hosts.sh
source "$TENDER_ROOT/hack/cluster/hosts.sh"
# shellcheck source=hack/cluster/cgroups.sh
source "$TENDER_ROOT/hack/cluster/cgroups.sh"
# shellcheck source=hack/cluster/control_plane.sh
source "$TENDER_ROOT/hack/cluster/control_plane.sh"
# shellcheck source=hack/cluster/images.sh
source "$TENDER_ROOT/hack/cluster/images.sh"
# shellcheck source=hack/cluster/node.sh
source "$TENDER_ROOT/hack/cluster/node.sh"

usage() {
  sed -n '2,/^set /s/^# \?//p' "$self" >&2
  exit 2
}

make_folders() {
  mkdir -m 711 "$dir"
  mkdir -m 700 "$dir"/{pki,logs,shared}
  chown "${SUDO_UID:-0}" "$dir"/{logs,shared}
  mount --bind "$dir/shared" "$dir/shared"
  mount --make-private "$dir/shared"
  mount --make-shared "$dir/shared"
}

up() {
  local nodes=${1:-2} i
  [[ $nodes =~ ^[1-9][0-9]?$ ]] || fail "the number of nodes must be from 1 to 99, not '$nodes'"
  ! is_running control || fail "the cluster '$name' is already running: remove it, or set another CLUSTER_NAME"
  down # What a crash or a reboot left.
  make_folders
  trap 'show_log_tails; down' EXIT
  start_control_plane
  make_busybox_image
  wait_for kubectl get --raw /readyz
  for i in $(seq "$nodes"); do start_node "$i"; done
  for i in $(seq "$nodes"); do wait_for kubectl wait --for=condition=Ready "node/node$i"; done
  wait_for kubectl get serviceaccount default
  trap - EXIT
}

down() {
  [[ -e $dir ]] || return 0
  local home
  for home in "$dir"/node*/; do
    home=$(basename "$home")
    [[ $home == 'node*' ]] || stop_node "${home#node}"
  done
  stop_control_plane
  remove_cgroups
  if mountpoint -q "$dir/shared"; then umount --lazy "$dir/shared"; fi
  rm -rf --one-file-system "$dir"
}

[[ $name =~ ^[a-z0-9][a-z0-9-]{0,39}$ ]] ||
  fail "CLUSTER_NAME must be up to 40 lower-case letters, digits and dashes, not '$name'"
case ${1:-} in
  dir) echo "$dir" && exit ;;
  is-up) is_running control && exit || exit 1 ;;
  up | down) ;;
  load | stop-node | start-node | run | on-node | _host)
    (($# > 1)) || usage
    [[ -d $dir ]] || fail "the cluster '$name' is not running: start it with 'make cluster', or set CLUSTER_NAME"
    ;;
  *) usage ;;
esac
if ((EUID != 0)); then
  as_root "$self" "$@"
  exit
fi
[[ ! -e $dir || (-O $dir && ! -L $dir) ]] || fail "$dir is not a cluster's folder: remove it, or set CLUSTER_NAME"
export KUBECONFIG=$dir/kubeconfig KUBECACHEDIR=$dir/kubectl-cache

case $1 in
  up) up "${2:-}" ;;
  down) down ;;
  load) load_images "${@:2}" ;;
  stop-node) require_node "$2" && stop_node "$2" ;;
  start-node) require_node "$2" && start_node "$2" ;;
  run) exec nsenter --net="/run/netns/$name-control" env KUBECONFIG="$dir/pki/kubeconfig" "${@:2}" ;;
  on-node) on_host "node$2" "${@:3}" ;;
  _host) "${@:3}" ;;
esac
