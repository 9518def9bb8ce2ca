# For the plain device plugin, with the NVIDIA container toolkit and a RuntimeClass named nvidia.
# Leave the class out if that runtime is the default. Not yet tested on such a cluster.
probe:
  runtimeClassName: nvidia
  # The runtime refuses to start the probe where there is no driver.
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          # Node Feature Discovery with its own defaults, for a GPU with a display output and for one without.
          - matchExpressions:
              - {key: feature.node.kubernetes.io/pci-0300_10de.present, operator: In, values: ["true"]}
          - matchExpressions:
              - {key: feature.node.kubernetes.io/pci-0302_10de.present, operator: In, values: ["true"]}
          # Node Feature Discovery as NVIDIA's charts set it up.
          - matchExpressions:
              - {key: feature.node.kubernetes.io/pci-10de.present, operator: In, values: ["true"]}
          # The label that you give a node by hand for the device plugin's chart.
          - matchExpressions:
              - {key: nvidia.com/gpu.present, operator: In, values: ["true"]}
