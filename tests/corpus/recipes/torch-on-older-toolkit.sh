# The base's libnvJitLink is too old for torch. It never loads, because torch first opens its own copy by path.
pythons /usr/local
wheels_with_dependencies /usr/local torch==2.8.0
from_wheel nvidia-nvjitlink-cu12==12.6.85 nvidia/nvjitlink/lib/libnvJitLink.so.12 /usr/local/cuda/lib64/libnvJitLink.so.12
write /app/train.py 'import torch'
