# For NVIDIA GPU Operator. Not yet tested on such a cluster.
probe:
  runtimeClassName: nvidia
  nodeSelector:
    nvidia.com/gpu.present: "true"
  # With MIG, also set privileged: true.
