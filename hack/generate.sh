#!/usr/bin/env bash
# Writes the files that are generated from others: definitions, manifests, the driver's functions and the command reference.
# With --check it changes nothing, and fails if one of them is stale.
set -euo pipefail
cd "$(dirname "$0")/.."
bin=${CARGO_TARGET_DIR:-target}/debug
mode=${1:-}
fresh=$(mktemp)
trap 'rm -f "$fresh"' EXIT

# generate FILE COMMAND...
generate() {
  "${@:2}" >"$fresh"
  if [ "$mode" != --check ]; then
    # A source that is written anew is built anew.
    cmp -s "$fresh" "$1" || cat "$fresh" >"$1"
  elif ! diff -u "$1" "$fresh"; then
    echo "$1 is stale; run make generate" >&2
    exit 1
  fi
}

render() {
  echo "# Generated from charts/cudafit by \`make generate\`."
  .tools/helm/bin/helm template cudafit charts/cudafit --namespace cudafit --kube-version 1.34.3 --show-only "templates/$1.yaml" |
    grep -v -e '^# Source:' -e '^# Generated' -e '^$'
}

generate charts/cudafit/files/crds.yaml "$bin/cudafit-operator" crds
for part in crds rbac operator probe webhooks; do
  generate "manifests/$part.yaml" render "$part"
done
generate manifests/uninstall/uninstall.yaml render uninstall
generate crates/compat/src/tables/driver_functions.txt hack/driver-functions.sh
generate docs/commands.md "$bin/kubectl-cudafit" reference
