{{- define "corellium.name" -}}
{{ ternary .Release.Name (print .Release.Name "-" .Chart.Name) (contains .Chart.Name .Release.Name) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "corellium.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "corellium.labels" -}}
{{ include "corellium.selector" . }}
app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "corellium.metadata" -}}
name: {{ include "corellium.name" . | quote }}
namespace: {{ quote .Release.Namespace }}
labels: {{- include "corellium.labels" . | nindent 2 }}
{{- end }}

{{- define "corellium.sandboxNamespace" -}}
{{ .Values.sandbox.namespace | default (print (trunc 53 .Release.Namespace) "-sandboxes") }}
{{- end }}

{{/* Not empty if a pod keeps nothing of its own, so that several can run at once. */}}
{{- define "corellium.stateless" -}}
{{ if and .Values.database.urlSecret .Values.artifacts.url (not .Values.demo) }}true{{ end }}
{{- end }}

{{- define "corellium.tokenFile" -}}
token-{{ sha256sum .name | trunc 16 }}
{{- end }}

{{- define "corellium.access" -}}
{{- $groups := list }}
{{- range .Values.groups }}
  {{- $group := omit . "tokenSecret" }}
  {{- if .tokenSecret }}{{ $_ := set $group "token_file" (include "corellium.tokenFile" .) }}{{ end }}
  {{- $groups = append $groups $group }}
{{- end }}
{{- toToml (dict "group" $groups) }}
{{- end }}

{{/* Named by its content. A running pod that saw a new group, but not that group's token, would let nobody in. */}}
{{- define "corellium.accessName" -}}
{{ include "corellium.name" . }}-access-{{ include "corellium.access" . | sha256sum | trunc 10 }}
{{- end }}

{{/* The secrets that are given, by their setting. */}}
{{- define "corellium.secrets" -}}
{{- with .Values }}
{{- range $setting, $secret := dict "OIDC_CLIENT_SECRET" .oidc.clientSecret "SECRET_KEY" .keySecret "OTHER_SECRET_KEY" .otherKeySecret "DATABASE_URL" .database.urlSecret }}
{{- if $secret }}
{{ $setting }}: {{ toJson $secret }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* With no issuer the server listens on loopback, where the kubelet cannot reach it. */}}
{{- define "corellium.probe" -}}
{{- if .issuer -}}
httpGet: {path: {{ .path }}, port: http}
{{- else -}}
exec:
  command:
    - python
    - -ISc
    - import http.client as h; c = h.HTTPConnection("127.0.0.1:8000"); c.request("GET", "{{ .path }}"); assert c.getresponse().status == 200
{{- end }}
timeoutSeconds: 10
{{- end }}
