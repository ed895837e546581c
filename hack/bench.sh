#!/usr/bin/env bash
# Runs benchmarks on what has been built, and fails at the end if any missed a target.
#
#   bench.sh [TOPIC [ARG...]]      tests/bench/bench_TOPIC.py with the arguments (default: every topic)
set -euo pipefail
# shellcheck source=hack/env.sh
source "$(dirname "$0")/env.sh"
cd "$TENDER_ROOT"

scripts=(tests/bench/bench_*.py)
if (($#)); then
  [[ -f tests/bench/bench_$1.py ]] || { echo "no benchmark '$1' among: ${scripts[*]}" >&2 && exit 2; }
  scripts=("tests/bench/bench_$1.py")
fi

export CLUSTER_NAME=${CLUSTER_NAME:-tender-bench}
missed=()
trap 'exit 130' INT
for script in "${scripts[@]}"; do
  echo "== $script"
  as_root env PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1 PYTHONPATH="$PWD/tests:$PWD/tests/integration" \
    "$TENDER_PYTHON" "$script" "${@:2}" || missed+=("$script")
done
if ((${#missed[@]})); then
  printf 'Missed a target or failed: %s\n' "${missed[@]}" >&2
  exit 1
fi
