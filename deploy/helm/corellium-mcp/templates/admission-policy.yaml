{{- if and (eq .Values.sandbox.level "kubernetes") .Values.sandbox.admissionPolicy }}
{{- $namespace := include "corellium.sandboxNamespace" . }}
{{- $name := print $namespace ".corellium-mcp" | quote }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "corellium.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ quote $namespace }}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  validations:
    - expression: object.spec.?runtimeClassName.orValue("") == {{ quote .Values.sandbox.runtimeClass }}
      message: A sandbox needs the RuntimeClass {{ .Values.sandbox.runtimeClass }}.
    - expression: object.spec.?volumes.orValue([]).all(volume, has(volume.emptyDir))
      message: A sandbox gets no token, and no volume but an emptyDir.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "corellium.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
