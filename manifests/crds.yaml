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
              missingFunctions:
                description: The functions of newer drivers that this one's libcuda does not export. Absent if that was not measured.
                items:
                  type: string
                nullable: true
                type: array
              passed:
                description: On how many GPUs and MIG devices the test kernel has passed. Absent if none could be tried.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              probedAt:
                description: When the probe last confirmed this.
                format: date-time
                nullable: true
                type: string
              ptx:
                description: The newest PTX version that the driver compiled when asked.
                nullable: true
                type: string
              restarting:
                description: The probe ended after this report, to be started in a new container.
                type: boolean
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
    - jsonPath: .spec.references[0]
      name: Image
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
              autoscalers:
                default:
                  clusterAutoscaler: false
                  karpenter: false
                  karpenterProviders: []
                properties:
                  clusterAutoscaler:
                    default: false
                    type: boolean
                  karpenter:
                    default: false
                    type: boolean
                  karpenterProviders:
                    default: []
                    description: The API groups of the node classes that Karpenter's pools name.
                    items:
                      type: string
                    type: array
                type: object
              complete:
                description: No autoscaler can add a kind of node that is not listed here.
                type: boolean
              deviceClasses:
                default: {}
                description: The DeviceClasses that stand for NVIDIA's GPUs, with their selectors.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              exceptionRules:
                description: What they do, as far as 256 KiB can tell it.
                items:
                  description: An ImageException without its name and reason. A name cannot be read from it, though a guess can be checked.
                  properties:
                    avoid:
                      items:
                        type: string
                      type: array
                    digest:
                      nullable: true
                      type: string
                    expires:
                      nullable: true
                      type: string
                    ignore:
                      items:
                        type: string
                      type: array
                    namespaces:
                      description: The SHA-256 digest of each name.
                      items:
                        type: string
                      type: array
                    repository:
                      description: The SHA-256 digest of the repository's name.
                      type: string
                    tag:
                      description: It may have wildcards.
                      nullable: true
                      type: string
                    uses:
                      items:
                        type: string
                      type: array
                  required:
                  - repository
                  type: object
                type: array
              exceptions:
                default: 0
                description: How many ImageExceptions are active.
                format: int64
                type: integer
              learnedPools:
                default: []
                description: What is known of pools that are not declared. The operator reads this back.
                items:
                  description: One kind of machine that a pool has made. One of Karpenter's pools can make several.
                  properties:
                    facts:
                      description: The processor, GPUs and driver of that node.
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                    labels:
                      additionalProperties:
                        type: string
                      description: Those that name the pool and its machine, and those that its administrator gave it.
                      type: object
                    lastSeen:
                      description: When a node with those facts was last seen.
                      type: string
                    madeAt:
                      description: When that node was made.
                      type: string
                    name:
                      type: string
                    resources:
                      additionalProperties:
                        format: int64
                        type: integer
                      default: {}
                      description: How many its newest node offers of each extended resource.
                      type: object
                    taints:
                      description: Those that its nodes keep.
                      items:
                        type: object
                        x-kubernetes-map-type: atomic
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                  required:
                  - facts
                  - labels
                  - lastSeen
                  - madeAt
                  - name
                  type: object
                type: array
              nodes:
                description: What the scheduler goes by. It is left out if the nodes differ too much to be listed.
                nullable: true
                properties:
                  kinds:
                    items:
                      description: Nodes with the same profile, labels, taints, devices and state, and of nearly the same size.
                      properties:
                        capacity:
                          description: Of the devices that they have more of than they offer now.
                          type: object
                          x-kubernetes-map-type: atomic
                          x-kubernetes-preserve-unknown-fields: true
                        cordoned:
                          type: boolean
                        count:
                          format: int64
                          type: integer
                        dead:
                          description: They are not ready, and nothing says that they will be.
                          type: boolean
                        devices:
                          description: The kinds of GPU that they offer through DRA.
                          items:
                            type: object
                            x-kubernetes-map-type: atomic
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        labels:
                          type: object
                          x-kubernetes-map-type: atomic
                          x-kubernetes-preserve-unknown-fields: true
                        notReady:
                          type: boolean
                        profile:
                          description: One of the profiles. It is empty if their GPU is not known.
                          type: string
                        resources:
                          description: The most that one of them offers.
                          type: object
                          x-kubernetes-map-type: atomic
                          x-kubernetes-preserve-unknown-fields: true
                        taints:
                          items:
                            type: object
                            x-kubernetes-map-type: atomic
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                      required:
                      - count
                      - labels
                      - resources
                      type: object
                    type: array
                  withheldLabels:
                    description: 'The keys of the labels that are left out. One that ends in * stands for all that start so, and one that starts with # is a digest.'
                    items:
                      type: string
                    type: array
                required:
                - kinds
                - withheldLabels
                type: object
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
                  gpuResources:
                    default: []
                    description: Besides those that need no configuration.
                    items:
                      type: string
                    type: array
                  health:
                    default:
                      maxUnhealthyPercent: 33
                      staleAfter: 30m
                      startupLimit: 10m
                      taint: false
                    properties:
                      maxUnhealthyPercent:
                        default: 33
                        format: int64
                        type: integer
                      staleAfter:
                        default: 30m
                        type: string
                      startupLimit:
                        default: 10m
                        type: string
                      startupTaint:
                        nullable: true
                        type: string
                      taint:
                        default: false
                        type: boolean
                    type: object
                  holds:
                    default:
                      neverFor:
                      - Workflow.argoproj.io
                      - TaskRun.tekton.dev
                      remindEvery: 10m
                    properties:
                      limit:
                        nullable: true
                        type: string
                      neverFor:
                        default:
                        - Workflow.argoproj.io
                        - TaskRun.tekton.dev
                        description: Kinds of controller, each as KIND.GROUP.
                        items:
                          type: string
                        type: array
                      remindEvery:
                        default: 10m
                        type: string
                    type: object
                  likely:
                    default: keepOff
                    type: string
                  mode:
                    default: enforce
                    type: string
                  outcomes:
                    default:
                      lapseAfter: 7days
                      readLogs: true
                      readyFor: 10m
                    properties:
                      lapseAfter:
                        default: 7days
                        type: string
                      readLogs:
                        default: true
                        type: boolean
                      readyFor:
                        default: 10m
                        type: string
                    type: object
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
                description: The GPU nodes whose GPU is not known.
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: imageexceptions.cudafit.dev
spec:
  group: cudafit.dev
  names:
    categories:
    - cudafit
    kind: ImageException
    plural: imageexceptions
    singular: imageexception
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.image
      name: Image
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .spec.expires
      name: Expires
      type: string
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Overrides the verdicts on one image. With none of ignore, uses and avoid, the image is not judged.
        properties:
          spec:
            properties:
              avoid:
                description: The compute capabilities that the image does not run on, in quotes, such as "9.0".
                items:
                  pattern: ^[0-9]{1,2}\.[0-9]$
                  type: string
                maxItems: 64
                minItems: 1
                type: array
              expires:
                description: A time such as 2027-03-01T12:00:00Z, or a date, which stands for its start in UTC.
                maxLength: 64
                nullable: true
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}([Tt ].+)?$
                type: string
              ignore:
                description: The codes of findings to leave out.
                items:
                  enum:
                  - UndefinedSymbol
                  - MissingLibrary
                  - StubDriver
                  - CompatConflict
                  - RequirementUnmet
                  - DriverTooOld
                  - NoKernelImage
                  - PtxTooNew
                  - PtxJit
                  - JitUnknownArch
                  - CpuOnlyBuild
                  - ForwardCompat
                  - NodeUnhealthy
                  - NoCudaCode
                  - DamagedFile
                  - UnmatchedUses
                  - UnsupportedGpu
                  - ObservedCrash
                  - AvoidedGpu
                  - Excepted
                  - DriverUnknown
                  type: string
                maxItems: 64
                minItems: 1
                type: array
              image:
                description: A repository, with an optional digest or tag. A tag may have the wildcard *.
                maxLength: 1024
                minLength: 1
                type: string
              namespaces:
                description: Where it holds. Without this, in every namespace.
                items:
                  pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                  type: string
                maxItems: 1000
                minItems: 1
                type: array
              reason:
                description: Why it is needed. The pods that it affects show this.
                maxLength: 300
                minLength: 1
                type: string
              schemaVersion:
                default: 1
                description: The version of this format.
                format: uint32
                minimum: 0.0
                type: integer
              uses:
                description: The packages that decide, as in the pod annotation cudafit.dev/uses.
                items:
                  pattern: ^[^\s,]{1,100}$
                  type: string
                maxItems: 16
                minItems: 1
                type: array
            required:
            - image
            - reason
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: What the operator makes of it.
            nullable: true
            properties:
              message:
                default: ''
                description: What it does, or what is wrong with it.
                type: string
              observedGeneration:
                default: 0
                format: int64
                type: integer
              state:
                default: Invalid
                description: Active, Expired or Invalid. Only an active one has any effect.
                type: string
            type: object
        required:
        - spec
        title: ImageException
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: workloadreports.cudafit.dev
spec:
  group: cudafit.dev
  names:
    categories:
    - cudafit
    kind: WorkloadReport
    plural: workloadreports
    singular: workloadreport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.workload.kind
      name: Kind
      type: string
    - jsonPath: .spec.workload.name
      name: Workload
      type: string
    - jsonPath: .spec.image
      name: Image
      type: string
    - jsonPath: .spec.lastSeen
      name: Last seen
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: What was done to one workload's pods with one image, or would have been, and how they fared. The operator writes it.
        properties:
          spec:
            properties:
              actions:
                items:
                  description: Pods to which the same was done for the same reasons.
                  properties:
                    action:
                      description: One of reject, hold, steer and evict, one of those after would_, release, or unjudged.
                      type: string
                    codes:
                      description: Of the findings that decided.
                      items:
                        type: string
                      type: array
                    count:
                      format: int64
                      type: integer
                    firstSeen:
                      format: date-time
                      type: string
                    lastSeen:
                      format: date-time
                      type: string
                    message:
                      description: The reason, as of the last time.
                      type: string
                  required:
                  - action
                  - count
                  - firstSeen
                  - lastSeen
                  - message
                  type: object
                type: array
              contradictions:
                items:
                  description: Pods that were called incompatible, and that completed or stayed Ready.
                  properties:
                    codes:
                      description: Of the findings that decided.
                      items:
                        type: string
                      type: array
                    count:
                      format: int64
                      type: integer
                    firstSeen:
                      format: date-time
                      type: string
                    lastSeen:
                      format: date-time
                      type: string
                    message:
                      description: The reason, as of the last time.
                      type: string
                  required:
                  - codes
                  - count
                  - firstSeen
                  - lastSeen
                  - message
                  type: object
                type: array
              crashes:
                items:
                  description: Crashes of one start with one error on one kind of node. It holds no text from a log.
                  properties:
                    capabilities:
                      description: The compute capabilities of that profile.
                      items:
                        type: string
                      type: array
                    count:
                      format: int64
                      type: integer
                    digest:
                      description: What the node had pulled. Empty if it did not tell.
                      type: string
                    driver:
                      type: string
                    error:
                      type: string
                    firstSeen:
                      format: date-time
                      type: string
                    foretold:
                      description: A warning had announced it.
                      type: boolean
                    lastSeen:
                      format: date-time
                      type: string
                    profile:
                      description: The node's label cudafit.dev/profile. Empty if its GPU or driver was not known.
                      type: string
                    ranSeconds:
                      description: The longest that one of those had run.
                      format: int64
                      type: integer
                    runs:
                      description: Hashes that name the last few runs, so that none is counted twice.
                      items:
                        type: string
                      type: array
                    standing:
                      description: How many count against the image there. It falls to 0 when the same start is seen to work.
                      format: int64
                      type: integer
                    start:
                      description: A hash of the container's command and judged variables.
                      type: string
                  required:
                  - count
                  - digest
                  - error
                  - firstSeen
                  - foretold
                  - lastSeen
                  - profile
                  - ranSeconds
                  - runs
                  - standing
                  - start
                  type: object
                type: array
              firstSeen:
                format: date-time
                type: string
              image:
                description: As the pods name it.
                type: string
              lastSeen:
                format: date-time
                type: string
              schemaVersion:
                description: The version of this format.
                format: uint32
                minimum: 0.0
                type: integer
              workload:
                description: The pods' topmost known owner, or a pod that has none.
                properties:
                  kind:
                    type: string
                  name:
                    type: string
                required:
                - kind
                - name
                type: object
            required:
            - firstSeen
            - image
            - lastSeen
            - schemaVersion
            - workload
            type: object
        required:
        - spec
        title: WorkloadReport
        type: object
    served: true
    storage: true
