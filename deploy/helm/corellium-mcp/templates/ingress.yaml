{{- if .Values.ingress.enabled }}
{{- $host := (urlParse .Values.publicUrl).hostname | lower | toJson }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "corellium.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ toJson . }}
  {{- end }}
  tls:
    - hosts: [{{ $host }}]
      {{- with .Values.ingress.tlsSecretName }}
      secretName: {{ toJson . }}
      {{- end }}
  rules:
    - host: {{ $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "corellium.name" . | quote }}, port: {name: http}}
{{- end }}
