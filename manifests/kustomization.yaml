# `kubectl apply -k manifests` installs what the chart does with its default values.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespace.yaml, crds.yaml, rbac.yaml, operator.yaml, probe.yaml, webhooks.yaml]
# Set newName to where you pushed the output of `make image`.
images:
  - {name: cudafit, newName: cudafit}
