# The CUDA 13 build in the user's site comes before conda's CUDA 12 build.
pythons /opt/conda
wheels /opt/conda "$FOR_CUDA_12"
wheels /root/.local "$FOR_CUDA_13"
write /app/train.py 'import xgboost'
