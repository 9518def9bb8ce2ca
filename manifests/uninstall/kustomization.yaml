# The Job that Helm runs before it uninstalls. Apply it by hand where hooks do not run.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [uninstall.yaml]
images:
  - {name: cudafit, newName: cudafit}
