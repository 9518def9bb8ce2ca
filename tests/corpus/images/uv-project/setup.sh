# shellcheck shell=bash
pip install --quiet --target /tmp/uv uv==0.9.30
install /tmp/uv/bin/{uv,uvx} /usr/local/bin
cd /app || exit
UV_PYTHON_DOWNLOADS=never uv sync --quiet
