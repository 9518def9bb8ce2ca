# shellcheck shell=bash
eval "$(conda shell.bash hook)"
conda activate "${NOTEBOOK_ENVIRONMENT:-base}"
