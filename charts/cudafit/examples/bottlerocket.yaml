# For Bottlerocket's NVIDIA images on EKS, which Auto Mode also uses. Not yet tested on such a cluster.
# It also suits a cluster that has Amazon Linux's NVIDIA images beside them. docs/eks.md has the rest.
probe:
  # NVIDIA's runtime is the default there, but it ignores NVIDIA_VISIBLE_DEVICES in other containers.
  privileged: true
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        # Any one will do. A managed node group may have none of them, so give it the first.
        nodeSelectorTerms:
          - matchExpressions:
              - {key: nvidia.com/gpu.present, operator: In, values: ["true"]}
          - matchExpressions:
              - {key: karpenter.k8s.aws/instance-gpu-manufacturer, operator: In, values: [nvidia]}
          - matchExpressions:
              - {key: eks.amazonaws.com/instance-gpu-manufacturer, operator: In, values: [nvidia]}
          - matchExpressions:
              - {key: k8s.amazonaws.com/accelerator, operator: Exists}
