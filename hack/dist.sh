#!/usr/bin/env bash
# Packs the plugin for this machine's platform into target/dist, with a krew manifest.
# Usage: dist.sh BINARY VERSION [URL], where URL is the directory from which the archive will be served.
set -euo pipefail
cd "$(dirname "$0")/.."

case $(uname -m) in
  x86_64) arch=amd64 ;;
  aarch64 | arm64) arch=arm64 ;;
  *) echo "dist.sh: krew has no name for $(uname -m)" >&2 && exit 2 ;;
esac
os=$(uname -s | tr '[:upper:]' '[:lower:]')
archive=kubectl-cudafit-v$2-$os-$arch.tar.gz
rm -rf target/dist
mkdir -p target/dist
tar -czf "target/dist/$archive" --owner=0 --group=0 LICENSE -C "$(dirname "$1")" kubectl-cudafit
(cd target/dist && sha256sum "$archive" >SHA256SUMS)

cat >target/dist/cudafit.yaml <<EOF
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: cudafit
spec:
  version: v$2
  shortDescription: Check CUDA images against GPUs and drivers
  description: |
    Reads the CUDA code inside container images and tells on which of the
    cluster's nodes it can run, and what a driver upgrade would break.
  platforms:
    - selector:
        matchLabels: {os: $os, arch: $arch}
      uri: ${3:-.}/$archive
      sha256: $(cut -d' ' -f1 target/dist/SHA256SUMS)
      bin: kubectl-cudafit
EOF
