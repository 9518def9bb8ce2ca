# shellcheck shell=bash
/opt/conda/bin/pip install --quiet --no-warn-script-location xgboost-cu13==3.2.0
/opt/conda/envs/trees/bin/pip install --quiet --no-warn-script-location xgboost==3.0.5 nvidia-nccl-cu12==2.27.3
/opt/conda/bin/python -m conda init --quiet bash >/dev/null
echo 'conda activate trees' >>/root/.bashrc
