# shellcheck shell=bash
# What the layers of the images hold. Each files_LAYER function prints lines of "FOLDER SOURCE".

program() { echo "usr/local/bin $TENDER_ROOT/build/bin/$1"; }

# The shared libraries that the files load, all put where the loader looks by default.
libraries() {
  local listing
  listing=$(ldd "$@")
  ! grep 'not found' <<<"$listing" >&2 || return 1
  sed -nE 's|^\t\S+ => (/.*) \(0x.*|usr/lib \1|p; s|^\t(/lib64/.*) \(0x.*|lib64 \1|p' <<<"$listing" | sort -u
}

files_operator() {
  program tender-operator
  libraries "$TENDER_ROOT/build/bin/tender-operator"
}

files_agent() { program tender-agent; }

# rclone loads no library, but names the loader all the same.
files_rclone() {
  echo "lib64 /lib64/ld-linux-x86-64.so.2"
  echo "usr/local/bin $TENDER_TOOLS/bin/rclone"
  echo "etc/ssl/certs /etc/ssl/certs/ca-certificates.crt"
}

# ldd omits MKL's kernels, which are loaded by name ("def" serves any other processor), and libgomp, which is
# a second name of libomp.
files_libtorch() {
  local library
  for library in libtorch.so libgomp.so.1 libmkl_{,vml_}{avx2,avx512,def}.so.2 libmkl_vml_cmpt.so.2; do
    echo "usr/lib $TENDER_TORCH/lib/$library"
  done
  libraries "$TENDER_TORCH/lib/libtorch.so"
}

files_trainer() {
  program tender-train
  libraries "$TENDER_ROOT/build/bin/tender-train" |
    awk -F/ 'NR == FNR {in_libtorch[$NF]; next} !($NF in in_libtorch)' <(files_libtorch) -
}

files_shell() {
  echo "bin /bin/busybox"
  echo "lib64 /lib64/ld-linux-x86-64.so.2"
  printf 'usr/lib %s\n' /lib/x86_64-linux-gnu/lib{{c,m}.so.6,{dl,resolv}.so.2,{rt,util}.so.1,pthread.so.0}
}
