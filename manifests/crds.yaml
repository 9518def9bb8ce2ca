# Generated from charts/cudafit by `make generate`.
---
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
