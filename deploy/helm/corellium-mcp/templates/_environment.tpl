{{/* The server's variables. One that is empty here is left out. */}}
{{- define "corellium.variables" -}}
{{- $folder := "/etc/corellium-mcp" }}
{{- with .Values }}
CORELLIUM_API_HOST: {{ toJson .apiHost }}
CORELLIUM_PUBLIC_URL: {{ toJson .publicUrl }}
CORELLIUM_OIDC_ISSUER: {{ toJson .oidc.issuer }}
CORELLIUM_OIDC_AUDIENCE: {{ toJson .oidc.audience }}
CORELLIUM_OIDC_GROUPS_CLAIM: {{ toJson .oidc.groupsClaim }}
CORELLIUM_OIDC_SUBJECT_CLAIM: {{ toJson .oidc.subjectClaim }}
CORELLIUM_OIDC_SCOPES: {{ join " " .oidc.scopes | toJson }}
CORELLIUM_OIDC_CLIENT_ID: {{ toJson .oidc.clientId }}
CORELLIUM_DRAIN_SECONDS: {{ int .drain.seconds | quote }}
CORELLIUM_SANDBOX: {{ .sandbox.level }}
{{- if eq .sandbox.level "kubernetes" }}
CORELLIUM_SANDBOX_IMAGE: {{ print .sandbox.image.repository ":" (.sandbox.image.tag | default $.Chart.AppVersion) | toJson }}
CORELLIUM_KUBERNETES_NAMESPACE: {{ include "corellium.sandboxNamespace" $ | toJson }}
CORELLIUM_KUBERNETES_RUNTIME_CLASS: {{ toJson .sandbox.runtimeClass }}
{{- with .sandbox.pod }}
CORELLIUM_KUBERNETES_POD: {{ toJson . | toJson }}
{{- end }}
{{- end }}
{{- if .groups }}
CORELLIUM_ACCESS_FILE: {{ $folder }}/access.toml
{{- end }}
{{- range $setting, $_ := include "corellium.secrets" $ | fromYaml }}
CORELLIUM_{{ $setting }}_FILE: {{ $folder }}/{{ $setting }}
{{- end }}
{{- if .metrics.enabled }}
CORELLIUM_METRICS_ADDRESS: 0.0.0.0:9090
{{- end }}
{{- if .artifacts.url }}
CORELLIUM_ARTIFACTS_URL: {{ toJson .artifacts.url }}
AWS_ENDPOINT_URL_S3: {{ toJson .artifacts.endpoint }}
AWS_DEFAULT_REGION: {{ toJson .artifacts.region }}
AWS_EC2_METADATA_DISABLED: "true"
{{- end }}
{{- if .caBundle }}
{{- range list "CORELLIUM_CA_BUNDLE" "SSL_CERT_FILE" "AWS_CA_BUNDLE" }}
{{ . }}: {{ $folder }}/ca.pem
{{- end }}
{{- end }}
{{- range $setting, $value := .settings }}
CORELLIUM_{{ $setting }}: {{ kindIs "string" $value | ternary $value (toJson $value) | toJson }}
{{- end }}
{{- end }}
{{- end }}

{{- define "corellium.environment" -}}
{{- range $name, $value := include "corellium.variables" . | fromYaml }}
{{- if $value }}
- name: {{ $name }}
  {{- /* The kubelet would expand $(NAME). */}}
  value: {{ replace "$" "$$" $value | toJson }}
{{- end }}
{{- end }}
{{- range .Values.extraEnv }}
- {{ toJson . }}
{{- end }}
{{- end }}
