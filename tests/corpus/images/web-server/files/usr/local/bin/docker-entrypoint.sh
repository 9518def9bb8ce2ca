#!/bin/bash
set -euo pipefail

: "${PORT:=8000}"
APP_MODULE=${APP_MODULE:-embedder.main:app}
QUEUE_HOST=${QUEUE_HOST:-127.0.0.1}
VENV=${VIRTUAL_ENV:-/opt/venv}

# ONNX Runtime does not look for NVIDIA's wheels unless it is asked to.
for directory in "$VENV"/lib/python3.11/site-packages/nvidia/*/lib; do
  LD_LIBRARY_PATH=$directory${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
done
export LD_LIBRARY_PATH

cd "${APP_HOME:-/srv/app}"

tries=0
until (: <"/dev/tcp/$QUEUE_HOST/${QUEUE_PORT:-6379}") 2>/dev/null; do
  tries=$((tries + 1))
  if [ "$tries" -gt "${QUEUE_TRIES:-2}" ]; then
    echo "Starting without the queue."
    break
  fi
  echo "Waiting for the queue at $QUEUE_HOST."
  sleep 1
done

case ${1:-serve} in
  serve)
    python -m embedder.migrate
    exec gunicorn "$APP_MODULE" --bind "0.0.0.0:$PORT" --workers "${WORKERS:-1}" --timeout 300 \
      --worker-class uvicorn.workers.UvicornWorker
    ;;
  migrate) exec python -m embedder.migrate ;;
  *) exec "$@" ;;
esac
