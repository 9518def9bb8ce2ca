image:
  # Where you pushed the output of `make image`.
  repository: cudafit
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The operator's configuration file. docs/configuration.md has every key.
config: {}

# The groups that may read the Fleet object, which shows the operator's settings and the nodes' labels and taints.
# Tenants need it for the plugin.
fleetReaders: ["system:authenticated"]

# Reads the cloud's private registries with the identity of the service account cudafit. See docs/registries.md.
workloadIdentity:
  # The ARN of a role, for IRSA. Or true, for EKS Pod Identity.
  aws: ""
  # true, if the account has the access itself. Or the e-mail address of a Google service account that has.
  gcp: ""
  # The client ID of a managed identity or an application.
  azure: ""
  # Whose pods' images are read with it. null means those of every namespace, and an empty list those of none.
  namespaces: null

operator:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    # Up to twice config.scans.workers layers are read at once, however many images wait. With more workers, raise it.
    limits: {cpu: "4", memory: 1Gi}
  priorityClassName: ""
  nodeSelector: {kubernetes.io/os: linux}
  affinity: {}
  tolerations: []
  # The labels that the chart selects by cannot be changed.
  podLabels: {}
  podAnnotations: {}
  serviceAccountAnnotations: {}
  # For an API server that cannot reach the pods' network. Each replica then needs a node where its ports are free.
  hostNetwork: false
  # "::" where pods have IPv6 addresses.
  listenAddress: 0.0.0.0
  ports: {webhooks: 9443, metrics: 8080}
  # For HTTPS_PROXY, registry authorities and credential provider plugins.
  initContainers: []
  env: []
  volumes: []
  volumeMounts: []

probe:
  enabled: true
  # true on a cluster with NVIDIA GPU Operator, or nri if that runs its NRI plugin. See docs/gpu-operator.md.
  gpuOperator: false
  # Elsewhere the probe sees the GPUs only under the NVIDIA runtime. examples/ has values for common set-ups.
  runtimeClassName: ""
  args: []
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    # A CUDA context takes a few hundred MiB while the test kernel runs.
    limits: {memory: 1Gi}
  priorityClassName: ""
  nodeSelector: {kubernetes.io/os: linux}
  affinity: {}
  tolerations: [{operator: Exists}]
  podLabels: {}
  podAnnotations: {}
  # It listens on no port. This only saves a pod address on each node.
  hostNetwork: false
  # Needed to see MIG devices, and where no runtime hands the devices to other containers, as on Bottlerocket.
  privileged: false
  initContainers: []
  env: []
  volumes: []
  volumeMounts: []

tls:
  # A kubernetes.io/tls Secret of your own, and the PEM of its authority. Without one the operator makes its own.
  secretName: ""
  caBundle: ""
  certManager:
    enabled: false
    # A self-signed Issuer is made if this is empty.
    issuerRef: {}

monitoring:
  serviceMonitor: false
  alerts: false
  # By which your Prometheus selects them.
  labels: {}
  # A ConfigMap with files/dashboard.json, for the sidecar of Grafana's chart.
  dashboard: false
  # By which that selects it. Empty means grafana_dashboard: "1".
  dashboardLabels: {}

networkPolicy:
  enabled: false
  # Who may call the webhooks and read the metrics. Empty means anyone.
  webhookFrom: []
  metricsFrom: []
