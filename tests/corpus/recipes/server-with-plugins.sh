# The server has no kernels. Like tritonserver it opens a back end by path, and that one is for CUDA 13.
cudart 12.8.90
from_wheel "$FOR_CUDA_13" xgboost/lib/libxgboost.so /opt/server/backends/trees/libbackend_trees.so
compile /opt/server/bin/server "$ROOT/usr/local/cuda/lib64/libcudart.so.12" -ldl <<'END'
#include <dlfcn.h>
int cudaGetDeviceCount(int *count);

int main(void) {
  int devices;
  cudaGetDeviceCount(&devices);
  return dlopen("/opt/server/backends/trees/libbackend_trees.so", RTLD_NOW) ? 0 : 1;
}
END
