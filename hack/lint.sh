#!/usr/bin/env bash
# Runs every linter, and fails at the end if any did.
#
#   lint.sh [PATH...]          check these files and folders (default: everything)
#   lint.sh --format [PATH...] rewrite their C++ and Python in the project's format
#
# clang-tidy takes its flags from build/, and checks a header through the sources that include it.
set -euo pipefail
# shellcheck source=hack/env.sh
source "$(dirname "$0")/env.sh"

format=false
if [[ ${1:-} == --format ]]; then format=true && shift; fi
paths=()
for path in "${@:-$TENDER_ROOT}"; do paths+=("$(realpath -e --relative-to="$TENDER_ROOT" "$path")"); done
cd "$TENDER_ROOT"
listing=$(git ls-files --cached --others --exclude-standard --deduplicate -- "${paths[@]}")
failed=()

# matching PATTERN: the chosen files that match it and have not been deleted.
matching() {
  local file
  while read -r file; do
    if [[ $file =~ $1 && -f $file ]]; then echo "$file"; fi
  done <<<"$listing"
}

check() {
  echo "== $1"
  "${@:2}" || failed+=("$1")
}

# check_files NAME FILES CMD...: runs CMD on the files, which are one a line, unless there are none.
check_files() {
  [[ -n $2 ]] || return 0
  local files
  mapfile -t files <<<"$2"
  check "$1" "${@:3}" "${files[@]}"
}

cpp=$(matching '\.(cc|h|cu|cuh)$')
python=$(matching '\.py$')
ruff=$TENDER_TORCH/bin/ruff
if $format; then
  check_files clang-format "$cpp" clang-format -i
  check_files "ruff imports" "$python" "$ruff" check --quiet --select I --fix
  check_files "ruff format" "$python" "$ruff" format --quiet
else
  check_files clang-format "$cpp" clang-format --dry-run --Werror
  check_files shellcheck "$(matching '\.sh$|^\.ci/run$')" shellcheck --external-sources
  check_files "ruff check" "$python" "$ruff" check --quiet
  check_files "ruff format" "$python" "$ruff" format --quiet --diff
  check_files mypy "$(grep -v '^tests/' <<<"$python")" "$TENDER_PYTHON" -m mypy --cache-dir "$TENDER_CACHE/mypy"
  if [[ -n $(matching '^(crds/|helm/|manifests/install\.yaml|docs/reference\.md)') ]]; then
    check "helm lint" helm lint --quiet --strict helm/tender
    check "generated files" hack/generate.sh --check
  fi
  check_files clang-tidy "$(matching '\.cc$')" "$TENDER_PYTHON" hack/tidy.py
fi

if ((${#failed[@]})); then
  printf 'Failed: %s\n' "${failed[@]}" >&2
  exit 1
fi
