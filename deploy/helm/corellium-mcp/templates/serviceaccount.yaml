apiVersion: v1
kind: ServiceAccount
metadata: {{- include "corellium.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
