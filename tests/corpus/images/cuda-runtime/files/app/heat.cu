// Lets heat spread along a rod.
#include <cstdio>
#include <cstdlib>

const int CELLS = 256;

__global__ void spread(float *rod, int steps) {
  int i = threadIdx.x;
  rod[i] = i == 0;
  for (int step = 0; step < steps; step++) {
    __syncthreads();
    float mean = (rod[max(i - 1, 0)] + rod[min(i + 1, CELLS - 1)]) / 2;
    __syncthreads();
    rod[i] = mean;
  }
}

int main(int argc, char **argv) {
  int devices = 0;
  cudaError_t status = cudaGetDeviceCount(&devices);
  printf("cudaGetDeviceCount=%d\n", status);
  if (status != cudaSuccess) return 1;

  float *rod;
  cudaMalloc(&rod, CELLS * sizeof(float));
  spread<<<1, CELLS>>>(rod, argc > 2 ? atoi(argv[2]) : 1);
  return cudaDeviceSynchronize();
}
