# A package manager has left a libcuda in the system's directory. If it is newer than the node's, ldconfig prefers it.
pythons /usr/local
wheels /usr/local "$FOR_CUDA_12"
driver 590.48.01 /usr/lib/x86_64-linux-gnu
write /app/train.py 'import xgboost'
