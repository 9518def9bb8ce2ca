# Scripts that seem to build or install something, and still start the CUDA 13 build that the image came with.
train='exec python /app/train.py'
pythons /usr/local
wheels /usr/local "$FOR_CUDA_13"
write /app/train.py 'import xgboost'
write /app/make_sure.sh '#!/bin/sh' '[ -n "$HF_TOKEN" ] || echo "make sure that HF_TOKEN is set"' "$train"
write /app/extra.sh '#!/bin/sh' 'pip install -q wandb' "$train"
write /app/run.sh '#!/bin/sh' true "$train"
# A namesake of the last, which nothing starts.
write /opt/third_party/yolo/scripts/run.sh '#!/bin/sh' 'pip install -r requirements.txt'
