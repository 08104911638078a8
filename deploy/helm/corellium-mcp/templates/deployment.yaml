{{- with include "corellium.problems" . }}{{ fail (print "These values cannot work:" .) }}{{ end }}
{{- $values := .Values }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "corellium.metadata" . | nindent 2 }}
spec:
  replicas: {{ int $values.replicas }}
  selector:
    matchLabels: {{- include "corellium.selector" . | nindent 6 }}
  strategy:
    {{- if include "corellium.stateless" . }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- else }}
    type: Recreate # Two releases never share a volume.
    {{- end }}
  template:
    metadata:
      labels: {{ merge (include "corellium.labels" . | fromYaml) $values.podLabels | toJson }}
      annotations: {{ toJson $values.podAnnotations }}
    spec:
      serviceAccountName: {{ include "corellium.name" . | quote }}
      automountServiceAccountToken: {{ eq $values.sandbox.level "kubernetes" }}
      enableServiceLinks: false # CORELLIUM_MCP_PORT and its like would be taken for misspelled settings.
      {{- /* After a drain, the server needs up to 15 s to interrupt runs and write their records. */}}
      terminationGracePeriodSeconds: {{ add $values.drain.pauseSeconds $values.drain.seconds 30 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- with $values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ toJson . }}
        {{- end }}
      {{- end }}
      {{- range $field, $value := pick $values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "corellium.selector" . | nindent 14 }}
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: server
          image: {{ print $values.image.repository ":" ($values.image.tag | default .Chart.AppVersion) | toJson }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          args:
            - serve
            - --http={{ if $values.oidc.issuer }}0.0.0.0{{ else }}127.0.0.1{{ end }}:8000
            {{- if $values.demo }}
            - --demo
            {{- end }}
          env: {{- include "corellium.environment" . | trim | nindent 12 }}
          {{- with $values.artifacts.credentialsSecretName }}
          envFrom:
            - secretRef: {name: {{ toJson . }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 8000}
            {{- if $values.metrics.enabled }}
            - {name: metrics, containerPort: 9090}
            {{- end }}
          startupProbe: {{- include "corellium.probe" (dict "issuer" $values.oidc.issuer "path" "/healthz") | nindent 12 }}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe: {{- include "corellium.probe" (dict "issuer" $values.oidc.issuer "path" "/readyz") | nindent 12 }}
            periodSeconds: 5
          livenessProbe: {{- include "corellium.probe" (dict "issuer" $values.oidc.issuer "path" "/healthz") | nindent 12 }}
            periodSeconds: 20
            failureThreshold: 6 # A restart interrupts every run.
          {{- if and $values.oidc.issuer $values.drain.pauseSeconds }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ int $values.drain.pauseSeconds }}}
          {{- end }}
          resources: {{ toJson $values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: settings, mountPath: /etc/corellium-mcp, readOnly: true}
            - {name: state, mountPath: /var/lib/corellium-mcp}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: settings
          projected:
            defaultMode: 288 # 0440
            sources:
              {{- if $values.groups }}
              - configMap: {name: {{ include "corellium.accessName" . | quote }}}
              {{- end }}
              {{- with $values.caBundle }}
              - configMap: {name: {{ toJson .name }}, items: [{key: {{ toJson .key }}, path: ca.pem}]}
              {{- end }}
              {{- $files := include "corellium.secrets" . | fromYaml }}
              {{- range $values.groups }}
              {{- if .tokenSecret }}{{ $_ := set $files (include "corellium.tokenFile" .) .tokenSecret }}{{ end }}
              {{- end }}
              {{- range $path, $secret := $files }}
              - secret: {name: {{ toJson $secret.name }}, items: [{key: {{ toJson $secret.key }}, path: {{ $path }}}]}
              {{- end }}
        - name: state
          {{- if $values.persistence.enabled }}
          persistentVolumeClaim: {claimName: {{ include "corellium.name" . | quote }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - name: tmp
          emptyDir: {}
