# As in NGC's images, the forward-compatible driver is put in its place by a file that only a shell reads.
pythons /usr/local
wheels /usr/local "$FOR_CUDA_13"
driver 590.48.01 /usr/local/cuda/compat/lib.real
write /etc/shinit_v2 'ln -sfn lib.real /usr/local/cuda/compat/lib'
write /app/train.py 'import xgboost'
