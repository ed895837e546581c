# shellcheck shell=bash disable=SC2154
# A node: containerd, the kubelet and kube-proxy, with a disk (its /var) that outlives it.

node_ip() { echo "10.77.0.$((10 + $1))"; }
node_pod_cidr() { echo "10.78.$1.0/24"; }

require_node() { [[ -d $dir/node$1 ]] || fail "there is no node $1: nodes are numbered from 1"; }

write_node_files() {
  local home=$dir/node$1
  install -d -m 700 "$home"
  mkdir -p "$home"/{cni,var/{lib,log,shared,tmp}}
  ln -sfn /run "$home/var/run"
  cat >"$home/containerd.toml" <<TOML
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]  # It writes to the machine's /opt.
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "$busybox_image"
  restrict_oom_score_adj = true  # Lowering a score needs CAP_SYS_RESOURCE.
  disable_apparmor = true
  cni = { bin_dir = "/usr/lib/cni", conf_dir = "$home/cni" }
TOML
  cat >"$home/cni/10-pods.conflist" <<JSON
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": {"type": "host-local",
  "dataDir": "/run/cni", "subnet": "$(node_pod_cidr "$1")", "routes": [{"dst": "0.0.0.0/0"}]}}]}
JSON
  cat >"$home/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: $dir/pki/ca.crt}}
cgroupDriver: cgroupfs
clusterDNS: [$control_ip]
clusterDomain: cluster.local
resolvConf: ""
failSwapOn: false
oomScoreAdj: 0
allowedUnsafeSysctls: [net.ipv4.tcp_retries2]  # For the benchmarks' peer.
volumePluginDir: /var/lib/kubelet/volume-plugins
# The disk is the machine's, and may be nearly full for other reasons. A collected image could not be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
YAML
}

mount_node_files() {
  local key
  mount --bind "$dir/node$1/var" /var
  mount --rbind "$dir/shared" /var/shared
  mount -t tmpfs tmpfs /run
  mount -t sysfs sysfs /sys
  mount_cgroups
  # The kubelet sets these machine-wide; it gets private copies instead.
  for key in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}}; do
    cat "/proc/sys/$key" >"/run/${key##*/}"
    mount --bind "/run/${key##*/}" "/proc/sys/$key"
  done
  mount --make-rshared /
}

run_node() {
  local home=$dir/node$1 log=$dir/logs/node$1 config=--kubeconfig=$dir/pki/kubeconfig
  sysctl -qw "kernel.hostname=node$1" net.ipv4.ip_forward=1
  mount_node_files "$1"
  containerd --config "$home/containerd.toml" >>"$log-containerd.log" 2>&1 &
  wait_for ctr version
  ctr -n k8s.io images import "$dir/busybox.tar"
  kubelet "$config" --config "$home/kubelet.yaml" --node-ip "$(node_ip "$1")" >>"$log-kubelet.log" 2>&1 &
  kube-proxy "$config" --cluster-cidr "$pod_cidr" --oom-score-adj=0 --conntrack-max-per-core=0 \
    --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0 >>"$log-proxy.log" 2>&1 &
  wait
}

connect_node() {
  local ns=$name-node$1
  ip netns add "$ns"
  ip -n "$name-control" link add "node$1" master br0 up type veth \
    peer name eth0 address "$(printf '02:00:00:77:01:%02x' "$1")" netns "$ns"
  ip -n "$ns" link set lo up
  ip -n "$ns" link set eth0 up
  ip -n "$ns" addr add "$(node_ip "$1")/24" dev eth0
  ip -n "$ns" route add default via "$control_ip"
  ip -n "$name-control" route replace "$(node_pod_cidr "$1")" via "$(node_ip "$1")"
}

# A subshell, because it moves into the node's cgroup.
start_node() (
  ! is_running "node$1" || fail "node$1 is already running"
  write_node_files "$1"
  connect_node "$1"
  enter_cgroup "$name-node$1"
  boot "node$1" "/run/netns/$name-node$1" run_node "$1"
  vacate_cgroup "$name-node$1" "$(<"$dir/node$1.pid")" $BASHPID
)

# The cable goes first, so that peers see silence and not closed connections.
stop_node() {
  ip -n "$name-control" link del "node$1" 2>/dev/null || true
  halt "node$1"
  remove_network "$name-node$1"
}
