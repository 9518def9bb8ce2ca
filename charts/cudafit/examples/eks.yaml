# For EKS with Amazon Linux's NVIDIA images, whose default runtime is NVIDIA's. Not yet tested on such a cluster.
# Bottlerocket needs bottlerocket.yaml instead. docs/eks.md has the values for ECR and overlay networks.
probe:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        # Any one will do. They come from the node image, Karpenter, Auto Mode, and groups labelled for Cluster Autoscaler.
        nodeSelectorTerms:
          - matchExpressions:
              - {key: nvidia.com/gpu.present, operator: In, values: ["true"]}
          - matchExpressions:
              - {key: karpenter.k8s.aws/instance-gpu-manufacturer, operator: In, values: [nvidia]}
          - matchExpressions:
              - {key: eks.amazonaws.com/instance-gpu-manufacturer, operator: In, values: [nvidia]}
          - matchExpressions:
              - {key: k8s.amazonaws.com/accelerator, operator: Exists}
