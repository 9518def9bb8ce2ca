# The program imports a CUDA 13 build. An engine that would work is installed beside it, and never imported.
pythons /usr/local
wheels /usr/local "$FOR_CUDA_13" ctranslate2==4.7.1
write /app/train.py 'import xgboost'
