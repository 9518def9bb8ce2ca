# A CPU-only onnxruntime that is no mistake: numba or ffmpeg uses the GPU.
pythons /usr/local
wheels /usr/local onnxruntime==1.23.2 numba==0.61.2 nvidia-cuda-{runtime-cu12==12.8.90,nvcc-cu12==12.8.93}
write /app/app.py 'from numba import cuda'
