# The CUDA 12 build in the user's site comes before conda's CUDA 13 build.
pythons /opt/conda
wheels /opt/conda "$FOR_CUDA_13"
wheels /root/.local "$FOR_CUDA_12"
write /app/train.py 'import xgboost'
