#!/usr/bin/env bash
# Installs what is missing, from Debian and conda-forge.
#
#   setup.sh GROUP...      groups: build cluster test lint cuda
set -euo pipefail
# shellcheck source=hack/env.sh
source "$(dirname "$0")/env.sh"
# shellcheck source=hack/versions.sh
source "$TENDER_ROOT/hack/versions.sh"

debian() {
  local package missing=() sudo=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  echo "Installing from Debian $DEBIAN_RELEASE: ${missing[*]}"
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

find_micromamba() {
  command -v micromamba && return
  local file=$TENDER_CACHE/micromamba-$MICROMAMBA_VERSION
  if [[ ! -x $file ]]; then
    curl -fsSL -o "$file.part" \
      "https://github.com/mamba-org/micromamba-releases/releases/download/$MICROMAMBA_VERSION/micromamba-linux-64"
    chmod +x "$file.part" && mv "$file.part" "$file"
  fi
  echo "$file"
}

# Makes the environment at PREFIX hold PACKAGES. The stamp is written last, so a broken install is redone.
conda() {
  local prefix=$1 stamp=$1/.packages micromamba
  shift
  [[ -f $stamp && $(<"$stamp") == "$*" ]] && return
  echo "Installing from conda-forge into $prefix: $*"
  micromamba=$(find_micromamba)
  rm -rf "$prefix"
  "$micromamba" create -y -q -r "$TENDER_CACHE/mamba" -p "$prefix" --override-channels -c conda-forge "$@"
  echo "$*" >"$stamp"
}

mkdir -p "$TENDER_CACHE"
for group in "$@"; do
  case $group in
    build) debian "${DEBIAN_BUILD[@]}"; conda "$TENDER_TORCH" "${CONDA_TORCH[@]}" ;;
    cluster) debian "${DEBIAN_CLUSTER[@]}"; conda "$TENDER_TOOLS" "${CONDA_TOOLS[@]}" ;;
    test) debian "${DEBIAN_TEST[@]}" ;;
    lint) debian "${DEBIAN_LINT[@]}" ;;
    cuda) CONDA_OVERRIDE_CUDA=$CUDA_VERSION conda "$TENDER_CUDA" "${CONDA_CUDA[@]}" ;;
    *) echo "unknown group '$group': choose from build, cluster, test, lint, cuda" >&2; exit 2 ;;
  esac
done
