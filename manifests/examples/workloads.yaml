# A namespace in which cudafit only reports, and a Job that tells it what it runs.
apiVersion: v1
kind: Namespace
metadata:
  name: research
  labels:
    cudafit.dev/mode: audit
---
apiVersion: batch/v1
kind: Job
metadata:
  name: trainer
  namespace: research
spec:
  # With this rule an eviction does not count as a failure.
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
  template:
    metadata:
      annotations:
        cudafit.dev/uses: torch
        cudafit.dev/ignore: PtxJit
    spec:
      restartPolicy: Never
      containers:
        - name: trainer
          image: pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime
          command: [python, -c, "import torch; print(torch.ones(1).cuda())"]
          resources:
            limits: {nvidia.com/gpu: 1}
