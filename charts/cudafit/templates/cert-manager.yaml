{{- if .Values.tls.certManager.enabled }}
{{- if not .Values.tls.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: cudafit
  namespace: {{ .Release.Namespace | quote }}
spec:
  selfSigned: {}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: cudafit
  namespace: {{ .Release.Namespace | quote }}
spec:
  secretName: {{ include "cudafit.givenTls" . }}
  dnsNames: [cudafit.{{ .Release.Namespace }}.svc]
  issuerRef: {{ .Values.tls.certManager.issuerRef | default (dict "name" "cudafit") | toJson }}
{{- else if and .Values.tls.secretName (not .Values.tls.caBundle) }}
{{- fail "tls.secretName needs tls.caBundle, or the API server cannot trust the webhooks" }}
{{- end }}
