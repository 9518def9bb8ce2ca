# shellcheck shell=bash
/opt/conda/bin/pip install --quiet --no-warn-script-location xgboost==3.0.5 nvidia-nccl-cu12==2.27.3 pandas==2.3.3
useradd --uid 1000 --gid users --shell /bin/bash --no-create-home jovyan
cp -R /etc/skel/. /home/jovyan
cat >>/home/jovyan/.bashrc <<'END'
eval "$(conda shell.bash hook)"
END
mkdir /usr/local/bin/start-notebook.d
chown -R jovyan:users /home/jovyan /opt/conda
