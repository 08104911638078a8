{{- if .Values.groups }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "corellium.accessName" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "corellium.labels" . | nindent 4 }}
immutable: true
data:
  access.toml: {{ include "corellium.access" . | toJson }}
{{- end }}
