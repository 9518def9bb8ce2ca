# shellcheck shell=bash
/opt/conda/bin/pip install --quiet --no-warn-script-location torch==2.8.0 torchvision==0.23.0 numpy==2.2.6
