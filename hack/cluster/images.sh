# shellcheck shell=bash disable=SC2154
# Container images, which reach the nodes without a registry.

# The sandbox ("pause") image of every pod, which doubles as a busybox for tests.
make_busybox_image() (
  cd "$dir" || exit
  umoci init --layout busybox
  umoci new --image busybox:1
  umoci unpack --image busybox:1 bundle
  mkdir -m 755 bundle/rootfs/bin
  mkdir -m 1777 bundle/rootfs/tmp
  cp /bin/busybox bundle/rootfs/bin/
  chroot bundle/rootfs /bin/busybox --install /bin
  umoci repack --image busybox:1 bundle
  umoci config --image busybox:1 --tag "$busybox_image" --config.cmd sleep --config.cmd inf --config.env PATH=/bin
  umoci rm --image busybox:1
  tar -C busybox -cf busybox.tar .
  rm -rf busybox bundle
)

# load_image HOST IMAGE. Of an OCI folder, only the layers that the node lacks are sent.
load_image() {
  local import=(on_host "$1" ctr -n k8s.io images import -)
  local blobs=$dir/$1/var/lib/containerd/io.containerd.content.v1.content/blobs/sha256
  if [[ -d $2 ]]; then
    tar -C "$2" -c --exclude-from <(find "$blobs" -type f -size +1M -printf '%f\n') . | "${import[@]}"
  else
    "${import[@]}" <"$2"
  fi >/dev/null
}

load_images() {
  local image pid_file loads load
  for image in "$@"; do
    [[ -f $image || -f $image/index.json ]] || fail "$image is neither an image archive nor an OCI folder"
    loads=()
    for pid_file in "$dir"/node*.pid; do
      load_image "$(basename "$pid_file" .pid)" "$image" &
      loads+=($!)
    done
    for load in "${loads[@]}"; do wait "$load"; done
  done
}
