# A lazily bound program meets an older cudart than it was linked with. It calls the missing function only on request.
cudart 12.8.90
compile /app/server -Wl,-z,lazy "$ROOT/usr/local/cuda/lib64/libcudart.so.12" <<'END'
#include <stdio.h>
int cudaGetDeviceCount(int *count);
int cudaGraphConditionalHandleCreate(void *handle, void *graph, unsigned value, unsigned flags);

int main(int argc, char **argv) {
  int devices;
  if (argc > 1) cudaGraphConditionalHandleCreate(argv, NULL, 0, 0);
  printf("cudaGetDeviceCount=%d\n", cudaGetDeviceCount(&devices));
}
END
cudart 12.1.105
