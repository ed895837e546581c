#!/usr/bin/env bash
# Mounts a copy of a folder as a read-only "network disk": every read waits, and bandwidth is capped.
# The kernel caches it like any disk, so memory limits act on it as they do in production. Needs root.
#
#   slow-disk.sh up SOURCE_DIR MOUNT_DIR [LATENCY=2ms] [BITS_PER_SECOND=800M]
#   slow-disk.sh drop-caches MOUNT_DIR     forget all that was read from it, and nothing else
#   slow-disk.sh down MOUNT_DIR
set -euo pipefail

make_image() {
  local files megabytes
  files=$(find "$1" -printf . | wc -c)
  megabytes=$(du -sm "$1" | cut -f1)
  mkfs.ext4 -q -b 4096 -O ^has_journal -N $((files + 1024)) -d "$1" "$state/image" \
    $((megabytes * 12 / 10 + files / 2048 + 64))M >/dev/null
  sync "$state/image" # Or writing it out would disturb the first reads.
}

# Direct I/O keeps the loop device from caching the image a second time, and lets it have many reads in flight.
attach() {
  local loop
  loop=$(losetup --find --show --read-only --direct-io=on "$state/fuse/disk")
  mount -o ro "$loop" "$mount" || { losetup --detach "$loop" && return 1; }
  losetup --detach "$loop" # Takes effect at the unmount.
}

up() {
  mkdir -p "$mount" "$state/fuse"
  trap down EXIT
  make_image "$1"
  nbdkit --readonly --unix "$state/socket" --pidfile "$state/pid" --filter=delay --filter=rate \
    file "$state/image" cache=none rdelay="$2" rate="$3"
  setsid nbdfuse --readonly "$state/fuse/disk" --unix "$state/socket" </dev/null &>"$state/log" &
  for _ in {1..300}; do [[ -e $state/fuse/disk ]] || sleep 0.1; done
  [[ -e $state/fuse/disk ]] || { echo "nbdfuse did not start: $(<"$state/log")" >&2 && return 1; }
  attach
  trap - EXIT
}

down() {
  local dir
  for dir in "$mount" "$state/fuse"; do
    if mountpoint -q "$dir"; then umount --lazy "$dir"; fi
  done
  if [[ -f $state/pid ]]; then kill "$(<"$state/pid")" || true; fi
  rm -rf "$state"
}

case ${1:-}:$# in
  up:[345]) mount=${3%/} state=${3%/}.disk && up "$2" "${4:-2ms}" "${5:-800M}" ;;
  drop-caches:2) mount=${2%/} state=${2%/}.disk && umount "$mount" && attach ;;
  down:2) mount=${2%/} state=${2%/}.disk && down ;;
  *) sed -n '2,/^set /s/^# \?//p' "$0" >&2 && exit 2 ;;
esac
