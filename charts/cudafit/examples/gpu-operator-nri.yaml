# For NVIDIA GPU Operator 26.7 with cdi.nriPluginEnabled. Not yet tested on such a cluster.
# Its toolkit.env must list our namespace in NRI_MANAGEMENT_CDI_DEVICE_NAMESPACES, as docs/gpu-operator.md shows.
probe:
  gpuOperator: nri
  # With MIG, also set privileged: true.
