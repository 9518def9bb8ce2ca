# The program uses numba, which ships no kernels. The only package that does is for CUDA 13, and is never imported.
pythons /usr/local
wheels /usr/local "$FOR_CUDA_13" numba==0.61.2 nvidia-cuda-{runtime-cu12==12.8.90,nvcc-cu12==12.8.93}
write /app/app.py 'from numba import cuda'
