# shellcheck shell=bash
/home/ray/anaconda3/bin/pip install --quiet --no-warn-script-location \
  'ray[default]==2.49.2' click==8.2.1 xgboost==3.0.5 nvidia-nccl-cu12==2.27.3
useradd --uid 1000 --gid users --shell /bin/bash --no-create-home ray
cp -R /etc/skel/. /home/ray
# Debian's /etc/profile resets PATH, and its .bashrc returns early in a shell that is not interactive.
cat >>/home/ray/.profile <<'END'
export PATH=$HOME/anaconda3/bin:$PATH
END
HOME=/home/ray /home/ray/anaconda3/bin/python -m conda init --quiet bash >/dev/null
chown -R ray:users /home/ray
