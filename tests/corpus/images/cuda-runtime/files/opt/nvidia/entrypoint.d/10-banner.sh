# shellcheck shell=bash
echo "This container has CUDA ${CUDA_VERSION:-of an unknown version}."
