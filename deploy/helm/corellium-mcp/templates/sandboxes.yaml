{{- if eq .Values.sandbox.level "kubernetes" }}
{{- $namespace := include "corellium.sandboxNamespace" . | quote }}
{{- $metadata := printf "{name: %q, namespace: %s, labels: %s}" (include "corellium.name" .) $namespace (include "corellium.labels" . | fromYaml | toJson) }}
{{- if .Values.sandbox.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace }}
  labels: {{- include "corellium.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{ $metadata }}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
apiVersion: v1
kind: ResourceQuota
metadata: {{ $metadata }}
spec:
  {{- /* A server has its runs, a pool that can grow as large, a canary, and one pod that is being removed. */}}
  {{- $pods := .Values.settings.MAX_CONCURRENT_RUNS | default 16 | mul 2 | add 2 | mul 2 (max 1 .Values.replicas) }}
  hard: {{ merge (dict) .Values.sandbox.quota (dict "pods" $pods) | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ $metadata }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, get, list, watch, delete]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  # To say why a pod did not start, and to check that no policy lets it out.
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "corellium.name" . | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "corellium.name" . | quote }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
