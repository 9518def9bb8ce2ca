"""Averages random numbers on the GPU. CuPy compiles the kernels with the toolkit's NVRTC."""

import cupy

print("NVRTC", cupy.cuda.nvrtc.getVersion())
print(cupy.random.rand(256).mean())
