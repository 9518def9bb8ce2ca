# One program for each GPU and a script that chooses, as in text-embeddings-inference. None of them has PTX.
conda "$WORK" cuda-{nvcc-tools,nvcc-impl,nvvm-tools,nvvm-impl,crt-tools}' 12.9.*' \
  cuda-{nvcc-dev,crt-dev,cudart-dev,cudart-static,cccl}'_linux-64 12.9.*'
target=$WORK/targets/x86_64-linux
ln -sfn ../../nvvm "$target/nvvm"
cat >"$WORK/router.cu" <<'END'
__global__ void wave(float *values) {
  for (int i = 0; i < 99; i++) values[i] = sinf(values[i]);
}

int main() { wave<<<1, 1>>>(nullptr); }
END
mkdir -p "$ROOT/usr/local/bin"
for sm in 80 90; do
  "$WORK/bin/nvcc" -I"$target/include" -L"$target/lib" -gencode="arch=compute_$sm,code=sm_$sm" \
    -o "$ROOT/usr/local/bin/router-$sm" "$WORK/router.cu"
done
install -D "$ROOT/usr/local/bin/router-80" "$ROOT/opt/cuda-solver/bin/solver"
write /app/entrypoint.sh '#!/bin/sh' \
  'case $(nvidia-smi --query-gpu=compute_cap --format=csv,noheader) in 8.*) exec router-80 "$@" ;; 9.0) exec router-90 "$@" ;; esac'
