{{- $givenTls := include "cudafit.givenTls" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: cudafit
  namespace: {{ .Release.Namespace | quote }}
data:
  config.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: cudafit
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "cudafit.selector" "operator" | nindent 4 }}
spec:
  selector:
    {{- include "cudafit.selector" "operator" | nindent 4 }}
  ports:
    - {name: webhooks, port: 443, targetPort: webhooks}
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: cudafit
  namespace: {{ .Release.Namespace | quote }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "cudafit.selector" "operator" | nindent 6 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cudafit
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "cudafit.selector" "operator" | nindent 4 }}
spec:
  replicas: {{ .Values.operator.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "cudafit.selector" "operator" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "cudafit.selector" "operator" | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (toYaml .Values.config | sha256sum)) .Values.operator.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: cudafit
      {{- include "cudafit.placement" (list . .Values.operator) | nindent 6 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "cudafit.selector" "operator" | nindent 14 }}
        {{- end }}
      containers:
        - name: operator
          {{- include "cudafit.image" . | nindent 10 }}
          command: [cudafit-operator]
          args:
            - --config=/etc/cudafit/config.yaml
            - --layer-cache=/var/cache/cudafit
            {{- if $givenTls }}
            - --tls-dir=/etc/cudafit-tls
            {{- end }}
          env:
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            {{- range .Values.operator.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: webhooks, containerPort: 9443}
            - {name: metrics, containerPort: 8080}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 2}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5}
          resources: {{ toJson .Values.operator.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- include "cudafit.restricted" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/cudafit, readOnly: true}
            - {name: cache, mountPath: /var/cache/cudafit}
            {{- if $givenTls }}
            - {name: tls, mountPath: /etc/cudafit-tls, readOnly: true}
            {{- end }}
            {{- range .Values.operator.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: cudafit}}
        - {name: cache, emptyDir: {sizeLimit: 1Gi}}
        {{- with $givenTls }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- range .Values.operator.volumes }}
        - {{ toJson . }}
        {{- end }}
