# For the plain device plugin, with the NVIDIA container toolkit and a RuntimeClass named nvidia.
# Leave the class out if that runtime is the default. Not yet tested on such a cluster.
probe:
  runtimeClassName: nvidia
  # The runtime refuses to start the probe where there is no driver. This label is Node Feature Discovery's.
  nodeSelector:
    feature.node.kubernetes.io/pci-10de.present: "true"
