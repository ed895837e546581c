#!/usr/bin/env bash
# Runs one kind of test on what has been built. Arguments after the kind go to ctest or pytest.
#
#   test.sh unit [ARG...]
#   test.sh integration [ARG...]
#   test.sh e2e [ARG...]       on the cluster CLUSTER_NAME if it is running, else on one that lasts for the run
#   test.sh release [ARG...]
#   test.sh upgrade [ARG...]   after old-release.sh
#   test.sh cgroup-v2 [ARG...] only inside vm.sh
set -euo pipefail
# shellcheck source=hack/env.sh
source "$(dirname "$0")/env.sh"
cd "$TENDER_ROOT"

test_deadline_s=900 # A test that hangs for this long prints its stacks, and fails.

# run_pytest FOLDER WORKERS [ARG...]. Files named in the arguments take the folder's place.
run_pytest() {
  as_root env PYTHONDONTWRITEBYTECODE=1 "$TENDER_PYTHON" -m pytest -o "testpaths=$1" \
    -o "faulthandler_timeout=$test_deadline_s" -o faulthandler_exit_on_timeout=true \
    --numprocesses "$2" --maxschedchunk 1 --durations 10 "${@:3}"
}

case ${1:-} in
  unit)
    ctest --test-dir "${TENDER_BUILD_DIR:-build}" --parallel "$(nproc)" --output-on-failure --no-tests=error \
      --progress "${@:2}"
    ;;
  integration) run_pytest tests/integration 3 "${@:2}" ;;
  e2e)
    export CLUSTER_NAME=${CLUSTER_NAME:-tender-test}
    if ! hack/cluster.sh is-up; then
      trap 'hack/cluster.sh down' EXIT
      hack/deploy.sh
    fi
    run_pytest tests/e2e 4 "${@:2}"
    ;;
  release) CLUSTER_NAME=tender-release run_pytest tests/release 2 --dist loadfile "${@:2}" ;;
  upgrade) CLUSTER_NAME=${CLUSTER_NAME:-tender-upgrade} run_pytest tests/upgrade 0 "${@:2}" ;;
  cgroup-v2)
    export CLUSTER_PATIENCE_S=600 CLUSTER_IMAGES='operator agent'
    hack/deploy.sh --set operator.replicas=1
    test_deadline_s=7200
    run_pytest tests/cgroup_v2 0 "${@:2}"
    ;;
  *) sed -n '2,/^set /s/^# \?//p' "$0" >&2 && exit 2 ;;
esac
