apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: cudafit
  {{- if .Values.tls.certManager.enabled }}
  annotations: {cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/cudafit}
  {{- end }}
webhooks:
  - name: steer.cudafit.dev
    {{- include "cudafit.webhook" (list . "/mutate/pods") | nindent 4 }}
    # A later webhook may change an image or add a container.
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    matchConditions:
      - name: uses-a-gpu
        expression: |-
          {{- include "cudafit.usesGpu" "object.spec" | nindent 10 }}
  # It puts our steering back into a pod that is applied again, whose manifest lacks it.
  - name: reapply.cudafit.dev
    {{- include "cudafit.webhook" (list . "/mutate/pods") | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
    matchConditions:
      - name: may-lose-steering
        expression: |-
          !oldObject.spec.?schedulingGates.orValue([]).exists(g, g.name == 'cudafit.dev/inspection') && (
            object.spec.?affinity != oldObject.spec.?affinity ||
            (object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.image) !=
            (oldObject.spec.containers + oldObject.spec.?initContainers.orValue([])).map(c, c.image))
      - name: uses-a-gpu
        expression: |-
          {{- include "cudafit.usesGpu" "object.spec" | nindent 10 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: cudafit
  {{- if .Values.tls.certManager.enabled }}
  annotations: {cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/cudafit}
  {{- end }}
webhooks:
  - name: pods.cudafit.dev
    {{- include "cudafit.webhook" (list . "/validate/pods") | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
    matchConditions:
      - name: has-new-images
        expression: |-
          oldObject == null ||
          (object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.image) !=
          (oldObject.spec.containers + oldObject.spec.?initContainers.orValue([])).map(c, c.image)
      - name: uses-a-gpu
        expression: |-
          {{- include "cudafit.usesGpu" "object.spec" | nindent 10 }}
  - name: workloads.cudafit.dev
    {{- include "cudafit.webhook" (list . "/validate/workloads") | nindent 4 }}
    rules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, daemonsets]}
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs]}
    matchConditions:
      - name: uses-a-gpu
        expression: |-
          [object.spec.?jobTemplate.orValue(object).spec.template.spec].exists(pod,
            {{- include "cudafit.usesGpu" "pod" | nindent 12 }})
