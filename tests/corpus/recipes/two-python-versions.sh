# One prefix has two Pythons: 3.10 with the CUDA 12 build, and 3.11 with the CUDA 13 build.
write /usr/local/bin/python3.10
write /usr/local/bin/python3.11
VERSION=3.10 wheels /usr/local "$FOR_CUDA_12"
wheels /usr/local "$FOR_CUDA_13"
write /app/train.py 'import xgboost'
