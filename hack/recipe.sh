#!/usr/bin/env bash
# Builds the root file system of one recipe in tests/corpus/recipes, unless it exists.
# Usage: recipe.sh NAME DIRECTORY
# A recipe is a list of the steps below. It may also write to $ROOT itself, and to $WORK, which is thrown away.
set -euo pipefail
umask 022

hack=$(cd "$(dirname "$0")" && pwd)
python=$hack/../.tools/python/bin/python
recipe=$hack/../tests/corpus/recipes/$1.sh

# Two builds of one module. They stand for two builds of torch, in a few hundred MB.
export FOR_CUDA_12=xgboost==3.0.5 FOR_CUDA_13=xgboost-cu13==3.2.0

# write PATH LINE...: an executable file of these lines.
write() {
  if [ $# -gt 1 ]; then printf '%s\n' "${@:2}"; fi | install -D /dev/stdin "$ROOT$1"
}

# pythons PREFIX...: empty files in place of the interpreters, since a recipe is judged and never run.
pythons() {
  for prefix in "$@"; do
    write "$prefix/bin/python"
    write "$prefix/bin/python3"
  done
}

# unpack DIRECTORY ARGUMENT...: wheels, in a directory of this machine.
unpack() {
  "$python" -m pip install --quiet --no-cache-dir --no-compile --no-warn-conflicts --root-user-action=ignore \
    --only-binary=:all: --python-version 3.11 --target "$@"
}

# wheels_with_dependencies PREFIX ARGUMENT...: wheels in the site-packages of Python 3.11, or of $VERSION.
wheels_with_dependencies() {
  local site=$ROOT$1/lib/python${VERSION:-3.11}/site-packages staging=$WORK/staging
  unpack "$staging" "${@:2}"
  # pip names this machine's Python in console scripts, and the report would keep that.
  if [ -d "$staging/bin" ]; then
    find "$staging/bin" -type f -exec sed -i "1s|^#!.*/python[0-9.]*\$|#!$1/bin/python|" {} +
  fi
  mkdir -p "$site"
  cp -RPl "$staging/." "$site"
  rm -r "$staging"
}

# wheels PREFIX REQUIREMENT...: those wheels alone.
wheels() { wheels_with_dependencies "$1" --no-deps "${@:2}"; }

# from_wheel REQUIREMENT FILE PATH: one file of a wheel, at PATH.
from_wheel() {
  unpack "$WORK/wheel" --no-deps "$1"
  install -D "$WORK/wheel/$2" "$ROOT$3"
  rm -r "$WORK/wheel"
}

# cudart VERSION: that release of the CUDA 12 runtime, where a toolkit has it.
cudart() {
  from_wheel "nvidia-cuda-runtime-cu12==$1" nvidia/cuda_runtime/lib/libcudart.so.12 /usr/local/cuda/lib64/libcudart.so.12
}

# conda ARGUMENT...: conda-forge packages without their dependencies, as conda.py takes them.
conda() { "$python" "$hack/conda.py" --no-deps "$@"; }

# driver VERSION DIRECTORY: a real libcuda, with its links.
driver() {
  conda "$WORK/driver" "cuda-compat-impl ==$1"
  mkdir -p "$ROOT$2"
  cp -P "$WORK"/driver/cuda-compat/libcuda.so* "$ROOT$2"
}

# bundle PATH LIBRARY: a program that PyInstaller has made one file of, with that library.
bundle() {
  "$hack/tools.sh" pyinstaller
  touch "$WORK/main.py"
  "$hack/../.tools/pyinstaller/bin/pyinstaller" --log-level ERROR --onefile --add-binary "$2:." --name "$(basename "$1")" \
    --distpath "$(dirname "$ROOT$1")" --workpath "$WORK/build" --specpath "$WORK" "$WORK/main.py"
}

# compile PATH ARGUMENT...: the C program on standard input.
compile() {
  mkdir -p "$(dirname "$ROOT$1")"
  cc -o "$ROOT$1" -x c - -x none "${@:2}"
}

[ -f "$recipe" ] || { echo "recipe.sh: no recipe is named $1" >&2 && exit 2; }
[ ! -e "$2" ] || exit 0
partial=$(realpath -m "$2.partial")
ROOT=$partial/root WORK=$partial/work
unset VERSION
rm -rf "$partial"
mkdir -p "$ROOT" "$WORK"
# shellcheck source=/dev/null
source "$recipe"
mv "$ROOT" "$2"
rm -r "$partial"
