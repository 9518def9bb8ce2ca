{{/* What the value probe.gpuOperator adds to the probe's pods. An upgrade with --reuse-values may lack that value. */}}

{{/* The values under probe, with what gpuOperator implies, as JSON. What the user has set stays. */}}
{{- define "cudafit.probeValues" -}}
{{- $probe := deepCopy .Values.probe }}
{{- if $probe.gpuOperator }}
{{- $_ := set $probe "affinity" (include "cudafit.gpuOperatorAffinity" ($probe.affinity | default dict) | fromJson) }}
{{- if eq (toString $probe.gpuOperator) "nri" }}
{{- if eq (toString $probe.runtimeClassName) "nvidia" }}
{{- fail "with probe.gpuOperator=nri, set probe.runtimeClassName to \"\", because GPU Operator's NRI mode deletes the class nvidia" }}
{{- end }}
{{- $request := dict "nvidia.cdi.k8s.io/container.probe" "management.nvidia.com/gpu=all" }}
{{- $_ := set $probe "podAnnotations" (merge ($probe.podAnnotations | default dict) $request) }}
{{- else }}
{{- $_ := set $probe "runtimeClassName" ($probe.runtimeClassName | default "nvidia") }}
{{- end }}
{{- end }}
{{- toJson $probe }}
{{- end }}

{{/*
The nodes where GPU Operator runs containers on the GPUs, while it is not changing their driver or MIG layout. A
nodeSelector could not say this, because releases before 26.7 have no gpu.deploy.client.
*/}}
{{- define "cudafit.gpuOperatorNodes" -}}
matchExpressions:
  # Nodes for virtual machines lack it, or have it empty. It is false where the user keeps the node's own toolkit.
  - {key: nvidia.com/gpu.deploy.container-toolkit, operator: In, values: ["true", "false"]}
  - {key: nvidia.com/gpu.deploy.client, operator: NotIn, values: ["false", paused-for-driver-upgrade, paused-for-mig-change]}
  # Earlier releases pause this one at the same moments.
  - {key: nvidia.com/gpu.deploy.device-plugin, operator: NotIn, values: [paused-for-driver-upgrade, paused-for-mig-change]}
{{- end }}

{{/* Takes an affinity, and narrows it to those nodes, as JSON. Terms are alternatives, so each one is narrowed. */}}
{{- define "cudafit.gpuOperatorAffinity" -}}
{{- $ours := include "cudafit.gpuOperatorNodes" . | fromYaml }}
{{- $nodeAffinity := .nodeAffinity | default dict }}
{{- $required := $nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution | default dict }}
{{- range $term := $required.nodeSelectorTerms }}
{{- /* An empty term matches no node, and must go on doing so. */}}
{{- if or $term.matchExpressions $term.matchFields }}
{{- $_ := set $term "matchExpressions" (concat ($term.matchExpressions | default list) $ours.matchExpressions) }}
{{- end }}
{{- end }}
{{- $_ := set $required "nodeSelectorTerms" ($required.nodeSelectorTerms | default (list $ours)) }}
{{- $_ := set $nodeAffinity "requiredDuringSchedulingIgnoredDuringExecution" $required }}
{{- toJson (set . "nodeAffinity" $nodeAffinity) }}
{{- end }}
