{{- if .Values.oidc.issuer }}
apiVersion: v1
kind: Service
metadata: {{- include "corellium.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "corellium.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ int .Values.service.port }}, targetPort: http}
{{- end }}
