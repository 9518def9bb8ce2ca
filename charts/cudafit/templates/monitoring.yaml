{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: cudafit
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  endpoints: [{port: metrics}]
  selector:
    matchLabels:
      {{- include "cudafit.selector" "operator" | nindent 6 }}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: cudafit
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
