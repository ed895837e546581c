#!/usr/bin/env bash
# Publishes the images in dist/ as REGISTRY/NAME:VERSION, with the credentials of `docker login` or `crane auth login`.
#
#   push.sh REGISTRY [IMAGE...]    such as registry.example.com/tender; by default the three CPU images
set -euo pipefail
# shellcheck source=hack/env.sh
source "$(dirname "$0")/env.sh"

registry=${1:-}
registry=${registry%/}
# A first part that is no host name would stand for an account on Docker Hub.
if [[ ! ${registry%%/*} =~ ^[a-z0-9-]+[.:][a-z0-9.:-]+$ || $registry == *://* ]]; then
  echo "REGISTRY is '$registry'. It must start with a host name, as in REGISTRY=registry.example.com/tender" >&2
  exit 2
fi

version=$(<"$TENDER_ROOT/VERSION")
shift
(($#)) || set -- operator agent trainer
for image in "$@"; do
  "$TENDER_CRANE" push "$TENDER_ROOT/dist/tender-$image-$version.tar" "$registry/$image:$version"
done
echo "Install the chart with --set images.registry=$registry"
