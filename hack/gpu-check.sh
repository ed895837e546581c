#!/usr/bin/env bash
# Builds the trainer against the PyTorch that is installed, and tests and benchmarks it on this machine's GPUs.
# It needs no network, only build/gpu-kit. Each step stands alone, and runs whatever became of the others.
#
#   gpu-check.sh [STEP...]     machine, build, parity, resume, two-ranks, agent, small or resnet50 (default: all)
#
#   PYTHON=python3                   with torch 2.10 or 2.11 for CUDA, torchvision and pytest-xdist
#   REPORT=build/gpu-report.txt      all output is added to it
#   STEP_SECONDS=470                 when a step is ended
#   REHEARSE=1                       do it all on the CPU, unoptimised and at a tiny size
set -euo pipefail
# shellcheck source=hack/env.sh
source "$(dirname "$0")/env.sh"
cd "$TENDER_ROOT"

readonly all_steps=(machine build parity resume two-ranks agent small resnet50) not_possible=77
readonly python=${PYTHON:-python3} report=${REPORT:-build/gpu-report.txt} step_seconds=${STEP_SECONDS:-470}
readonly kit=$TENDER_ROOT/build/gpu-kit/usr rehearsal=${REHEARSE:-}

fail() { echo "gpu-check: $*" >&2 && exit 1; }

find_pytorch() {
  local facts folder
  # conda-forge keeps LibTorch at the top of the environment, and pip inside the package.
  facts=$("$python" -c '
import os, sys, torch
top = os.path.exists(sys.prefix + "/lib/libtorch_cpu.so")
print(torch.__version__, torch.version.cuda, torch.cuda.device_count(), sys.prefix if top else torch.__path__[0])
') || fail "$python lacks torch; name another Python in PYTHON"
  read -r version cuda gpus libtorch <<<"$facts"
  if [[ $rehearsal ]]; then gpus=0; elif ((gpus == 0)); then
    fail "PyTorch $version finds no GPU; see what nvidia-smi says, or set REHEARSE=1"
  fi
  # Python loads some of pip's CUDA libraries by hand, since the others may not find them.
  for folder in "$libtorch"/../nvidia/*/lib; do
    if [[ -d $folder ]]; then export LD_LIBRARY_PATH=$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}; fi
  done
  export TENDER_TEST_GPUS=$gpus TENDER_BUILD_DIR=$TENDER_ROOT/build/gpu-check${rehearsal:+-rehearsal}
  export FASHION_MNIST=$kit/share/datasets/fashion-mnist PYTHONPATH=$PWD/tests:$PWD/tests/integration
  export PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1 CUBLAS_WORKSPACE_CONFIG=:4096:8
}

find_nvcc() { PATH=$PATH:/usr/local/cuda/bin:$TENDER_CUDA/bin command -v nvcc; }

configure() {
  local nvcc options=(--preset default -DTENDER_PARTS=trainer -DTENDER_TESTS=OFF -DCMAKE_CXX_FLAGS_RELEASE=-O0)
  [[ $version == 2.1[01].* ]] || echo "Warning: the trainer is written for PyTorch 2.10 and 2.11, not $version"
  if [[ ! $rehearsal ]]; then
    nvcc=$(find_nvcc) || fail "no nvcc; install the CUDA $cuda toolkit, or run hack/setup.sh cuda"
    [[ $("$nvcc" --version) == *"release ${cuda%%.*}."* ]] || fail "$nvcc is not of CUDA ${cuda%%.*}, as PyTorch is"
    options=(--preset cuda -DCMAKE_CUDA_COMPILER="$nvcc")
  fi
  # Another compiler than CI's may have new warnings. pip's PyTorch brings CUDA headers that a toolkit may lack.
  local flags="-w -isystem $kit/include -isystem $kit/include/x86_64-linux-gnu"
  flags+=" -idirafter $libtorch/../nvidia/cu${cuda%%.*}/include"
  cmake "${options[@]}" --fresh --log-level=WARNING -B "$TENDER_BUILD_DIR" -DTENDER_LIBTORCH="$libtorch" \
    -DCMAKE_PREFIX_PATH="$kit" -DCMAKE_LIBRARY_PATH="$kit/lib/x86_64-linux-gnu" -DCMAKE_CXX_COMPILER_LAUNCHER= \
    -DCMAKE_CXX_FLAGS="$flags" -DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-shlib-undefined
}

# After an error it goes on, so that one run shows them all.
build() {
  [[ -f $TENDER_BUILD_DIR/build.ninja ]] || configure
  ninja -C "$TENDER_BUILD_DIR" --quiet -k 0 -j "${JOBS:-$(nproc)}" tender-train
}

run_tests() {
  "$python" -m pytest --noconftest --verbose --tb=short --numprocesses auto --maxprocesses 8 "$@"
}

step_machine() {
  local tool missing=()
  echo "PyTorch $version for CUDA $cuda, $gpus GPUs, $(nproc) cores, $(uname -sr)"
  for tool in g++ cmake ninja unshare mount prlimit pgrep; do
    if command -v "$tool" >/dev/null; then "$tool" --version | sed -n 1p; else missing+=("$tool"); fi
  done
  "$python" -c 'import torchvision, xdist' || missing+=("torchvision or pytest-xdist")
  if [[ ! $rehearsal ]]; then
    "$(find_nvcc)" --version || missing+=(nvcc)
    nvidia-smi || missing+=(nvidia-smi)
    "$python" -c 'import torch; print("NCCL", torch.cuda.nccl.version(), "cuDNN", torch.backends.cudnn.version())'
  fi
  ((${#missing[@]} == 0)) || fail "this machine lacks: ${missing[*]}"
}

step_build() {
  configure
  build
  "$TENDER_BUILD_DIR/bin/tender-train" --version
}

step_parity() {
  build
  run_tests tests/integration/test_trainer_parity.py
}

step_resume() {
  build
  run_tests tests/integration/test_trainer_resume.py
}

step_two-ranks() {
  build
  export TENDER_TEST_SHARE_GPU=1
  if ! timeout --foreground 90 "$python" -c 'from trainer_harness import in_torch
assert in_torch("trainer_reference.sum_over_ranks", ranks=2) == 2'; then
    echo "Python's own two ranks cannot share a GPU here either"
    return $not_possible
  fi
  run_tests tests/integration/test_trainer_{parity,resume}.py \
    -k '(default_mlp and 2) or gradients_in_bf16 or torchscript or another_world_size or sigterm or dropout_buffers'
}

# Each agent is the first process of a namespace, which a user who is not root can make inside one of their own.
step_agent() {
  local as=()
  ((EUID == 0)) || as=(unshare --map-root-user)
  TENDER_BUILD_DIR=$kit "${as[@]}" "$python" -m pytest --noconftest --verbose --tb=short \
    tests/integration/test_gpu_machine.py
}

step_small() {
  build
  env -u CUBLAS_WORKSPACE_CONFIG "$python" tests/bench/bench_trainer.py --rounds 1 --no-targets
}

step_resnet50() {
  build
  env -u CUBLAS_WORKSPACE_CONFIG "$python" tests/bench/gpu_resnet50.py
}

# In a process group of its own, so that nothing that it started outlives it and keeps a GPU.
run_step() {
  local status=0 began=$SECONDS
  echo "== $1"
  timeout --signal=KILL "$step_seconds" bash hack/gpu-check.sh --step "$1" </dev/null &
  trap 'kill -KILL -- -$! 2>/dev/null; exit 130' INT TERM
  wait $! || status=$?
  kill -KILL -- -$! 2>/dev/null || true
  case $status in
    0) results+=("$1: passed") ;;
    "$not_possible") results+=("$1: NOT POSSIBLE on this machine") ;;
    *) results+=("$1: FAILED$( ((SECONDS - began < step_seconds)) || echo " for lack of time")") ;;
  esac
  results[-1]+=" ($((SECONDS - began)) s)"
}

run_steps() {
  local step results=()
  echo "#### $(date -u +%FT%TZ), Tender $(<VERSION)${rehearsal:+. A REHEARSAL: nothing here ran on a GPU}"
  for step in "$@"; do run_step "$step"; done
  printf '%s\n' "== Summary${rehearsal:+ of the rehearsal on a CPU}" "${results[@]}"
  [[ ${results[*]} != *FAILED* ]]
}

if [[ ${1:-} == --step ]]; then
  find_pytorch
  "step_$2"
  exit
fi

(($#)) || set -- "${all_steps[@]}"
for step in "$@"; do
  [[ " ${all_steps[*]} " == *" $step "* ]] || fail "no step '$step' among: ${all_steps[*]}"
done
[[ -d $kit ]] || fail "build/gpu-kit is missing; run 'make gpu-kit' here, or elsewhere and copy that folder"
mkdir -p "$(dirname "$report")"
trap 'echo "The report is $report"' EXIT
run_steps "$@" 2>&1 | tee -a "$report"
