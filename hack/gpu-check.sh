#!/usr/bin/env bash
# Packs all that gpu-check needs into one directory, which can be carried to a machine with a GPU.
# Usage: gpu-check.sh DIRECTORY_OF_PROGRAMS OUTPUT LIMIT_IN_MIB
set -euo pipefail
programs=$1
output=$2
limit=$3
fixtures=$(dirname "$0")/../tests/fixtures

# An earlier build must not outlive a failed one, or `make gpu-check` could take it for the new one.
rm -rf "$output"
mkdir -p "$output/kernels" "$output/engines"
trap 'rm -rf "$output"' EXIT

install --strip "$programs/gpu-check" "$programs/cudafit-node-probe" "$output"
cp "$fixtures"/kernels/*.{fatbin,cubin} "$output/kernels"
cp "$fixtures"/engines/*.py "$output/engines"

kib=$(du --summarize --apparent-size --block-size=1K "$output" | cut -f1)
if ((kib > limit * 1024)); then
  echo "gpu-check.sh: $output would take $kib KiB, which is more than $limit MiB" >&2
  exit 1
fi
trap - EXIT
echo "$output takes $kib KiB. Copy it to the machine, and there run: ./gpu-check kernels"
