#!/usr/bin/env bash
# Packs builds of the plugin, one archive for each platform, with their checksums and one krew manifest.
# Usage: dist.sh OUTPUT VERSION URL PROGRAM..., where URL is the directory from which the archives will be served.
# It also runs on macOS, which has bash 3.2 and none of GNU's tools.
set -euo pipefail

fail() {
  echo "dist.sh: $1" >&2
  exit 2
}

# krew's names for the system and the processor, read from the program's ELF or Mach-O header.
platform_of() {
  case $(od -An -v -tx1 -N20 "$1" | tr -d ' \n') in
    7f454c46*3e00) echo linux-amd64 ;;
    7f454c46*b700) echo linux-arm64 ;;
    cffaedfe07000001*) echo darwin-amd64 ;;
    cffaedfe0c000001*) echo darwin-arm64 ;;
    *) fail "$1 is not a program for Linux or macOS on x86-64 or arm64" ;;
  esac
}

# pack PROGRAM ARCHIVE
pack() {
  local as_root=(--owner=0 --group=0 --numeric-owner)
  if [[ $(tar --version) == bsdtar* ]]; then
    as_root=(--uid 0 --gid 0 --numeric-owner --no-xattrs)
  fi
  # A program that one job of a workflow hands to another is no longer executable.
  install -m 755 "$1" "$work/kubectl-cudafit"
  install -m 644 "$(dirname "$0")/../LICENSE" "$work/LICENSE"
  COPYFILE_DISABLE=1 tar -czf "$2" "${as_root[@]}" -C "$work" LICENSE kubectl-cudafit
}

sha256_of() {
  if command -v sha256sum >/dev/null; then
    sha256sum
  else
    shasum -a 256
  fi <"$1" | cut -d' ' -f1
}

[ $# -ge 4 ] || fail "usage: dist.sh OUTPUT VERSION URL PROGRAM..."
output=$1
version=$2
url=${3%/}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
dist=$work/dist
mkdir "$dist"

cat >"$dist/cudafit.yaml" <<EOF
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: cudafit
spec:
  version: v$version
  shortDescription: Check CUDA images against GPUs and drivers
  description: |
    Reads the CUDA code inside container images and tells on which of the
    cluster's nodes it can run, and what a driver upgrade would break.
  platforms:
EOF

for program in "${@:4}"; do
  [ -f "$program" ] || fail "there is no file $program"
  platform=$(platform_of "$program")
  archive=kubectl-cudafit-v$version-$platform.tar.gz
  [ ! -e "$dist/$archive" ] || fail "$program is a second program for $platform"
  pack "$program" "$dist/$archive"
  sum=$(sha256_of "$dist/$archive")
  echo "$sum  $archive" >>"$dist/SHA256SUMS"
  cat >>"$dist/cudafit.yaml" <<EOF
    - selector:
        matchLabels: {os: ${platform%-*}, arch: ${platform#*-}}
      uri: $url/$archive
      sha256: $sum
      bin: kubectl-cudafit
EOF
done

# Only what an earlier run wrote is replaced.
mkdir -p "$output"
rm -f "$output"/kubectl-cudafit-v*.tar.gz
mv "$dist"/* "$output"
