# The entrypoint lies beside the system's Python, but hands over to a script of the venv, which has the CUDA 13 build.
pythons /usr/local /app/.venv
wheels /usr/local "$FOR_CUDA_12"
wheels /app/.venv "$FOR_CUDA_13"
write /usr/local/bin/docker-entrypoint.sh '#!/bin/sh' 'exec "$@"'
write /app/.venv/bin/serve '#!/app/.venv/bin/python' 'import xgboost'
