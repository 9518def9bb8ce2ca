# NVIDIA's wheels lie beside ONNX Runtime, on no search path. It finds them only if something has loaded them first.
pythons /usr/local
wheels /usr/local onnxruntime-gpu==1.23.2 nvidia-{cublas-cu12==12.8.4.1,cudnn-cu12==9.10.2.21,cufft-cu12==11.3.3.83} \
  nvidia-{curand-cu12==10.3.9.90,cuda-runtime-cu12==12.8.90,cuda-nvrtc-cu12==12.8.93,nvjitlink-cu12==12.8.93}
write /app/app.py 'import onnxruntime'
write /app/preload.py 'import onnxruntime' 'onnxruntime.preload_dlls()'
