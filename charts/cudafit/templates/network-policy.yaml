{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cudafit
  namespace: {{ .Release.Namespace | quote }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: cudafit}
  # Egress stays open, because registries redirect to hosts that cannot be listed.
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: webhooks}]
      from: {{ toJson .Values.networkPolicy.webhookFrom }}
    - ports: [{port: metrics}]
      from: {{ toJson .Values.networkPolicy.metricsFrom }}
{{- end }}
