#!/usr/bin/env bash
# Builds each environment of tests/corpus from real packages, and saves its report in tests/corpus/reports.
# Usage: corpus.sh KUBECTL-CUDAFIT [NAME...]
# Together they take about 80 GB, so each is deleted once it is scanned. KEEP=1 leaves them in target/corpus.
set -euo pipefail
cd "$(dirname "$0")/.."

plugin=$1
names=("${@:2}")
[ ${#names[@]} -gt 0 ] || mapfile -t names < <(tail -n +2 tests/corpus/environments.tsv | cut -f1)
python=.tools/python/bin/python
mkdir -p target/corpus tests/corpus/reports

for name in "${names[@]}"; do
  echo "$name" >&2
  "$python" hack/environment.py "$name" "target/corpus/$name"
  "$plugin" inspect "dir:target/corpus/$name" -o json | "$python" -m json.tool --compact >target/corpus/report.json
  mv target/corpus/report.json "tests/corpus/reports/$name.json"
  [ -n "${KEEP:-}" ] || rm -rf "target/corpus/$name"
done
