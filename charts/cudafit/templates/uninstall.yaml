{{- $rights := .Files.Get "files/rights.yaml" | fromYaml }}
{{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- include "cudafit.account" (dict "name" "cudafit-uninstall" "namespace" .Release.Namespace "rules" $rights.uninstall "annotations" $hook) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: cudafit-uninstall
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    {{- merge (dict "helm.sh/hook-weight" "1") $hook | toYaml | nindent 4 }}
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        {{- include "cudafit.selector" "uninstall" | nindent 8 }}
    spec:
      serviceAccountName: cudafit-uninstall
      restartPolicy: Never
      {{- include "cudafit.placement" (list . .Values.operator) | nindent 6 }}
      containers:
        - name: uninstall
          {{- include "cudafit.image" . | nindent 10 }}
          command: [cudafit-operator, uninstall, --namespace={{ .Release.Namespace }}]
          resources: {{ toJson .Values.operator.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- include "cudafit.restricted" . | nindent 10 }}
