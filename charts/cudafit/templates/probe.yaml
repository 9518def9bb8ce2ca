{{- if .Values.probe.enabled -}}
{{- $probe := include "cudafit.probeValues" . | fromJson -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cudafit-probe
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "cudafit.selector" "probe" | nindent 4 }}
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels:
      {{- include "cudafit.selector" "probe" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "cudafit.podLabels" (list "probe" $probe.podLabels) | nindent 8 }}
      {{- with $probe.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: cudafit-probe
      {{- include "cudafit.podSettings" (list . $probe) | nindent 6 }}
      containers:
        - name: probe
          {{- include "cudafit.image" . | nindent 10 }}
          command: [cudafit-node-probe]
          {{- with $probe.args }}
          args: {{ toJson . }}
          {{- end }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            # It sees every GPU, and takes none from the device plugin.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
            - {name: LD_LIBRARY_PATH, value: "/usr/local/nvidia/lib64:/usr/lib64"}
            {{- /* Server-side apply refuses a name that comes twice. */}}
            {{- $isGiven := false }}
            {{- range $probe.env }}{{ if eq .name "NVIDIA_MIG_MONITOR_DEVICES" }}{{ $isGiven = true }}{{ end }}{{ end }}
            {{- if and $probe.privileged (not $isGiven) }}
            # Without it the legacy runtime hides the MIG devices. That runtime refuses it in an unprivileged container.
            - {name: NVIDIA_MIG_MONITOR_DEVICES, value: all}
            {{- end }}
            {{- range $probe.env }}
            - {{ toJson . }}
            {{- end }}
          resources: {{ toJson $probe.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- if $probe.privileged }}
          securityContext: {privileged: true, runAsUser: 0}
          {{- else }}
          {{- include "cudafit.restricted" . | nindent 10 }}
          {{- end }}
          {{- with $probe.volumeMounts }}
          volumeMounts: {{ toJson . }}
          {{- end }}
      {{- with $probe.volumes }}
      volumes: {{ toJson . }}
      {{- end }}
{{- end }}
