{{/* Values that fit the schema and still cannot work: one line each, with the way forward. */}}
{{- define "corellium.problems" -}}
{{- with .Values }}
{{- $hasStores := and .database.urlSecret .artifacts.url }}

{{- if .demo }}
  {{- if gt (int .replicas) 1 }}
Each replica of the demo would simulate a tenant of its own. Set replicas to 1.
  {{- end }}
  {{- if .apiHost }}
The demo never contacts apiHost. Remove one of the two.
  {{- end }}
{{- else }}
  {{- if not .apiHost }}
Set apiHost to the address at which people log in to Corellium. To try without an account, set demo to true.
  {{- end }}
  {{- if not .oidc.issuer }}
Set oidc.issuer to your sign-in provider's issuer. Only the demo needs none.
  {{- end }}
  {{- if and (not $hasStores) (gt (int .replicas) 1) }}
Several replicas need PostgreSQL and S3. Set database.urlSecret and artifacts.url.
  {{- else if not (or $hasStores .persistence.enabled) }}
Records or artifacts would be lost with the pod. Set database.urlSecret and artifacts.url, or persistence.enabled.
  {{- end }}
  {{- if and .oidc.clientId (not .keySecret) }}
The pages need a key. Set keySecret to a Secret that holds what `openssl rand -hex 32` prints.
  {{- end }}
  {{- if eq .sandbox.level "process" }}
With sandbox.level process, scripts would run beside the service's secrets. Only the demo may use it.
  {{- end }}
{{- end }}

{{- if and $hasStores .persistence.enabled }}
With database.urlSecret and artifacts.url, nothing is kept on a volume. Switch persistence.enabled off.
{{- end }}

{{- if .oidc.issuer }}
  {{- if not .publicUrl }}
Set publicUrl to the address that people use, such as https://corellium-mcp.example.com.
  {{- end }}
  {{- if not .groups }}
Nobody could come in. List your provider's groups under groups.
  {{- end }}
{{- else if and .demo (or .ingress.enabled .groups .oidc.clientId (hasPrefix "https:" .publicUrl)) }}
With no oidc.issuer nobody signs in, so the demo stays on loopback. Set one, or remove ingress.enabled, groups, oidc.clientId and publicUrl.
{{- end }}
{{- if and .ingress.enabled (not (regexMatch "^https://[^:]*[a-zA-Z](:[0-9]+)?/?$" .publicUrl)) }}
An ingress needs a publicUrl with https:// and a host name.
{{- end }}

{{- $seen := list }}
{{- range .groups }}
  {{- if has .name $seen }}
The group {{ toJson .name }} is listed twice, and the second would never apply.
  {{- end }}
  {{- $seen = append $seen .name }}
  {{- if not $.Values.oidc.clientId }}
    {{- if eq (.approvals | default "") "page" }}
The group {{ toJson .name }} approves on the pages only, and there are none. Set oidc.clientId.
    {{- else if not (or .tokenSecret $.Values.demo) }}
The group {{ toJson .name }} could get no Corellium token. Give it a tokenSecret, or set oidc.clientId for the pages.
    {{- end }}
  {{- end }}
{{- end }}

{{- if eq (include "corellium.sandboxNamespace" $) $.Release.Namespace }}
Sandboxes need a namespace of their own: its policy cuts off every pod. Change sandbox.namespace.
{{- end }}

{{- range .extraEnv }}
  {{- if and (regexMatch "^(CORELLIUM_MEILI_KEY|AWS_SECRET_ACCESS_KEY|AWS_SESSION_TOKEN)$" .name) (not .valueFrom) }}
{{ .name }} is a secret. Give it in extraEnv with valueFrom.
  {{- else if and (hasPrefix "CORELLIUM_" .name) (ne .name "CORELLIUM_MEILI_KEY") }}
{{ .name }} does not go in extraEnv. Use its own value, or settings.
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
