apiVersion: v2
name: cudafit
description: Keeps GPU pods off nodes where their CUDA code cannot run
type: application
version: 0.1.0
appVersion: 0.1.0
# Match conditions, admission policies and scheduling gates are stable from here.
kubeVersion: ">=1.30.0-0"
keywords: [cuda, gpu, nvidia, admission]
