#!/usr/bin/env bash
# Rebuilds tests/fixtures/kernels with real compilers, and records what cuobjdump says of each file.
# Usage: kernels.sh BIN_OF_CUDA_12.9 BIN_OF_CUDA_13.5
set -euo pipefail
old=$(realpath "$1")
new=$(realpath "$2")
cd "$(dirname "$0")/../tests/fixtures/kernels"

# build TOOLKIT OUTPUT FLAG... A flag such as 80 stands for a cubin, and ptx80 for PTX.
build() {
  local toolkit=$1 output=$2 flags=()
  shift 2
  for flag in "$@"; do
    case $flag in
      ptx*) flags+=("-gencode=arch=compute_${flag#ptx},code=compute_${flag#ptx}") ;;
      lto*) flags+=("-gencode=arch=compute_${flag#lto},code=lto_${flag#lto}") ;;
      [0-9]*) flags+=("-gencode=arch=compute_$flag,code=sm_$flag") ;;
      *) flags+=("$flag") ;;
    esac
  done
  "$toolkit/nvcc" -Wno-deprecated-gpu-targets "${flags[@]}" -o "$output" scale.cu
  if [[ $output != *.cubin ]]; then
    "$toolkit/cuobjdump" -all "$output" > "$output.cuobjdump"
  fi
}

build "$old" cuda12-sm50-sm70.fatbin --fatbin 50 60 70
build "$old" cuda12-sm70-sm90.fatbin --fatbin 70 75 80 86 90
build "$old" cuda12-sm70-sm80-ptx.fatbin --fatbin 70 80 ptx80
build "$old" cuda12-sm120.fatbin --fatbin 120
build "$old" cuda12-ptx75.fatbin --fatbin ptx75
build "$old" cuda12-suffixes.fatbin --fatbin 90a 100f 120a ptx90a ptx100f
build "$old" cuda12-lz4.fatbin --fatbin -Xfatbin=-compress-all 75 80
build "$old" cuda12-zstd.fatbin --fatbin --compress-mode=size 75 80
build "$old" cuda12-lto.fatbin --fatbin -rdc=true lto80
build "$old" cuda12-sm90a.cubin --cubin -arch=sm_90a
build "$old" cuda12-sm100a.cubin --cubin -arch=sm_100a
build "$old" cuda12-linked.so --shared -Xcompiler=-fPIC -cudart=none -Xlinker=-s 80 90
build "$old" cuda12-rdc.so --shared -Xcompiler=-fPIC -cudart=none -Xlinker=-s -rdc=true 80 ptx80
build "$new" cuda13-sm75-sm120-ptx.fatbin --fatbin 75 80 90 100 120 ptx120
build "$new" cuda13-concat.fatbin --fatbin --concat --compress-mode=size 80 90a 100f ptx80
build "$new" cuda13-concat-options.fatbin --fatbin --concat --compress-mode=size -Xptxas=-O2 -Xfatbin=-ident=named 80 86 ptx80 ptx86
build "$new" cuda13-ptx75.fatbin --fatbin ptx75
build "$new" cuda13-sm75-sm120-ptx75.fatbin --fatbin 75 80 90 100 120 ptx75
build "$new" cuda13-sm86.cubin --cubin -arch=sm_86
build "$new" cuda13-sm100a.cubin --cubin -arch=sm_100a
build "$new" cuda13-sm100f.cubin --cubin -arch=sm_100f

# Each of these puts one question to a real GPU. docs/gpu-check.md says which.
usual=(75 80 87 90 100 120)
build "$old" cuda12-sm80.fatbin --fatbin 80
build "$old" cuda12-sm87.fatbin --fatbin 87
build "$old" cuda12-sm101.fatbin --fatbin 101
build "$old" cuda12-sm120f.fatbin --fatbin 120f
build "$old" cuda12-zstd-cubins.fatbin --fatbin --compress-mode=size "${usual[@]}"
build "$old" cuda12-zstd-unused.fatbin --fatbin --compress-mode=balance "${usual[@]}" ptx75 ptx120
build "$new" cuda13-concat-cubins.fatbin --fatbin --concat --compress-mode=speed -Xfatbin=-compress-all "${usual[@]}" 110
build "$new" cuda13-plain-cubins.fatbin --fatbin --compress-mode=none "${usual[@]}" 110
for sm in 75 80 87 90 120; do
  build "$new" "cuda13-sm$sm.cubin" --cubin "-arch=sm_$sm"
done

# PTX alone, in a version that every driver compiles. The kernel uses nothing newer.
"$new/nvcc" --ptx -arch=compute_75 -o - scale.cu | sed 's/^\.version .*/.version 6.3/' >old.ptx
"$new/nvcc" --fatbin -gencode=arch=compute_75,code=compute_75 -o old-ptx75.fatbin old.ptx
"$new/cuobjdump" -all old-ptx75.fatbin >old-ptx75.fatbin.cuobjdump
rm old.ptx
