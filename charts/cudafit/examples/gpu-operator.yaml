# For NVIDIA GPU Operator without its NRI plugin, which is its default. Not yet tested on such a cluster.
# docs/gpu-operator.md has the rest.
probe:
  gpuOperator: true
  # With MIG, also set privileged: true.
