# Generated from the Rust types by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: gpunodes.cudafit.dev
spec:
  group: cudafit.dev
  names:
    categories:
    - cudafit
    kind: GpuNode
    plural: gpunodes
    singular: gpunode
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.gpus[0].model
      name: GPU
      type: string
    - jsonPath: .spec.driver
      name: Driver
      type: string
    - jsonPath: .spec.cuda
      name: CUDA
      type: string
    - jsonPath: .spec.state
      name: State
      type: string
    - jsonPath: .spec.probedAt
      name: Probed
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The GPUs and driver of the node with the same name, as its probe found them.
        properties:
          spec:
            description: The GPUs and driver of the node with the same name.
            properties:
              cuda:
                description: The newest CUDA version that the driver supports.
                nullable: true
                type: string
              driver:
                description: The driver's version, such as 535.104.05.
                nullable: true
                type: string
              gpus:
                items:
                  properties:
                    brand:
                      description: As NVIDIA_REQUIRE_* spells it.
                      nullable: true
                      type: string
                    computeCapability:
                      default: ''
                      type: string
                    computeMode:
                      description: Default, ExclusiveProcess or Prohibited.
                      nullable: true
                      type: string
                    memoryBytes:
                      format: int64
                      nullable: true
                      type: integer
                    migDevices:
                      description: The UUIDs of its MIG devices. Absent unless MIG is enabled.
                      items:
                        type: string
                      nullable: true
                      type: array
                    model:
                      default: ''
                      type: string
                    state:
                      default: NotProbed
                      description: How the test kernel fared on this GPU.
                      type: string
                    uuid:
                      default: ''
                      type: string
                  type: object
                type: array
              message:
                description: One sentence on the state.
                type: string
              missingFunctions:
                description: The functions of newer drivers that this one's libcuda does not export. Absent if that was not measured.
                items:
                  type: string
                nullable: true
                type: array
              probedAt:
                description: When the probe last confirmed this.
                format: date-time
                nullable: true
                type: string
              ptx:
                description: The newest PTX version that the driver compiled when asked.
                nullable: true
                type: string
              schemaVersion:
                description: The version of this format.
                format: uint32
                minimum: 0.0
                type: integer
              state:
                default: NotProbed
                type: string
            required:
            - schemaVersion
            type: object
        required:
        - spec
        title: GpuNode
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: imagereports.cudafit.dev
spec:
  group: cudafit.dev
  names:
    categories:
    - cudafit
    kind: ImageReport
    plural: imagereports
    singular: imagereport
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.repository
      name: Repository
      type: string
    - jsonPath: .spec.architecture
      name: Arch
      type: string
    - jsonPath: .spec.origin
      name: Origin
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The CUDA code in one image. It holds facts and no verdicts, so new nodes need no new scan.
        properties:
          spec:
            properties:
              architecture:
                type: string
              compressedReport:
                description: 'A large report: the same JSON, compressed with zstd, in base64.'
                nullable: true
                type: string
              digest:
                description: The digest of one platform's manifest.
                type: string
              origin:
                description: '"scan", or "attached" for a report that was published beside the image.'
                type: string
              references:
                description: The names that led to it when it was stored. The plugin falls back on them when it cannot reach the registry.
                items:
                  type: string
                type: array
              report:
                description: As `kubectl cudafit inspect -o json` prints it.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              repository:
                description: The report is used for this repository only.
                type: string
              schemaVersion:
                description: The version of this format.
                format: uint32
                minimum: 0.0
                type: integer
            required:
            - architecture
            - digest
            - origin
            - repository
            - schemaVersion
            type: object
        required:
        - spec
        title: ImageReport
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: fleets.cudafit.dev
spec:
  group: cudafit.dev
  names:
    categories:
    - cudafit
    kind: Fleet
    plural: fleets
    singular: fleet
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.policy.mode
      name: Mode
      type: string
    - jsonPath: .spec.complete
      name: Complete
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The cluster's kinds of GPU node, its pools, and the operator's policy. The operator writes the only one.
        properties:
          spec:
            properties:
              complete:
                description: No autoscaler can add a kind of node that is not listed here.
                type: boolean
              policy:
                description: The operator's settings, with every default filled in. The configuration's manual describes them.
                properties:
                  allowAnnotations:
                    default: true
                    type: boolean
                  eviction:
                    default:
                      enabled: true
                      perMinute: 10
                      perOwnerPerHour: 10
                      readyPods: false
                      recreateAfter: 1m
                    properties:
                      enabled:
                        default: true
                        type: boolean
                      perMinute:
                        default: 10
                        format: int64
                        type: integer
                      perOwnerPerHour:
                        default: 10
                        format: int64
                        type: integer
                      readyPods:
                        default: false
                        type: boolean
                      recreateAfter:
                        default: 1m
                        type: string
                    type: object
                  exemptNamespaces:
                    default:
                    - kube-system
                    - kube-public
                    - kube-node-lease
                    - gpu-operator
                    - nvidia-gpu-operator
                    description: All of them, including those that need no configuration.
                    items:
                      type: string
                    type: array
                  health:
                    default:
                      maxUnhealthyPercent: 33
                      staleAfter: 30m
                      taint: false
                    properties:
                      maxUnhealthyPercent:
                        default: 33
                        format: int64
                        type: integer
                      staleAfter:
                        default: 30m
                        type: string
                      startupTaint:
                        nullable: true
                        type: string
                      taint:
                        default: false
                        type: boolean
                    type: object
                  likely:
                    default: keepOff
                    type: string
                  mode:
                    default: enforce
                    type: string
                  pinDigests:
                    default: false
                    type: boolean
                  refuseDegraded:
                    default: false
                    type: boolean
                  rejectWorkloads:
                    default: false
                    type: boolean
                  runtime:
                    nullable: true
                    type: string
                  scans:
                    default:
                      deadline: 10m
                      holdOnFailure: false
                      keepReports: 30days
                    properties:
                      barePodDeadline:
                        nullable: true
                        type: string
                      deadline:
                        default: 10m
                        type: string
                      holdOnFailure:
                        default: false
                        type: boolean
                      keepReports:
                        default: 30days
                        type: string
                    type: object
                  severities:
                    additionalProperties:
                      type: string
                    default: {}
                    type: object
                  trustReportsFrom:
                    default: []
                    items:
                      type: string
                    type: array
                type: object
              pools:
                items:
                  description: A group of nodes that an autoscaler can make, and that may be at zero.
                  properties:
                    driver:
                      type: string
                    gpu:
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                    labels:
                      additionalProperties:
                        type: string
                      description: As the autoscaler knows them.
                      type: object
                    name:
                      type: string
                    taints:
                      description: Those that its nodes keep.
                      items:
                        type: object
                        x-kubernetes-map-type: atomic
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                  required:
                  - driver
                  - gpu
                  - labels
                  - name
                  type: object
                type: array
              profiles:
                items:
                  description: The nodes that always get the same verdict.
                  properties:
                    facts:
                      description: Their processor, GPUs and driver.
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                    health:
                      additionalProperties:
                        format: int64
                        type: integer
                      description: How many have each value of the label cudafit.dev/health.
                      type: object
                    nodes:
                      format: int64
                      type: integer
                    profile:
                      description: The value of their label cudafit.dev/profile.
                      type: string
                    sources:
                      items:
                        type: string
                      type: array
                  required:
                  - facts
                  - health
                  - nodes
                  - profile
                  - sources
                  type: object
                type: array
              schemaVersion:
                description: The version of this format.
                format: uint32
                minimum: 0.0
                type: integer
              unprobedNodes:
                description: The GPU nodes whose GPU or driver is not known.
                format: int64
                type: integer
            required:
            - complete
            - policy
            - pools
            - profiles
            - schemaVersion
            - unprobedNodes
            type: object
        required:
        - spec
        title: PublishedFleet
        type: object
    served: true
    storage: true
