#!/usr/bin/env bash
# Builds each root of tests/corpus from real packages, and saves its report in tests/corpus/reports.
# Usage: corpus.sh KUBECTL-CUDAFIT [NAME...]
# A NAME is a row of environments.tsv, recipe-NAME or image-NAME. An image needs root, and is also held to loads.tsv.
# Together they take about 200 GB, so each is deleted once it is scanned. KEEP=1 leaves them in target/corpus.
set -euo pipefail
cd "$(dirname "$0")/.."

every_name() {
  tail -n +2 tests/corpus/environments.tsv | cut -f1
  basename -a -s .sh tests/corpus/recipes/*.sh | sed 's/^/recipe-/'
  basename -a tests/corpus/images/*/ | sed 's/^/image-/'
}

# scan NAME SOURCE
scan() {
  "$plugin" inspect "$2" --no-cache -o json | "$python" -m json.tool --compact >"target/corpus/$1.json"
  mv "target/corpus/$1.json" "tests/corpus/reports/$1.json"
}

# scan_image NAME ROOT: by way of an OCI layout, since a directory has no configuration.
scan_image() {
  rm -rf "$2.oci"
  "$python" hack/whole.py pack "$1" "$2" "$2.oci"
  scan "image-$1" "oci:$2.oci"
  rm -r "$2.oci"
}

plugin=$1
names=("${@:2}")
[ ${#names[@]} -gt 0 ] || mapfile -t names < <(every_name)
python=.tools/python/bin/python
mkdir -p target/corpus tests/corpus/reports

for name in "${names[@]}"; do
  echo "$name" >&2
  root=target/corpus/$name
  case $name in
    recipe-*)
      hack/recipe.sh "${name#recipe-}" "$root"
      scan "$name" "dir:$root"
      ;;
    image-*)
      hack/tools.sh bootstrap drivers
      "$python" hack/whole.py build "${name#image-}" "$root"
      "$python" hack/loads.py "${name#image-}" "$root"
      scan_image "${name#image-}" "$root"
      ;;
    *)
      "$python" hack/environment.py "$name" "$root"
      scan "$name" "dir:$root"
      ;;
  esac
  [ -n "${KEEP:-}" ] || rm -rf "$root"
done
