# docs/deployment.md has the steps, and docs/settings.md what each setting means.
# No secret is a value. A `...Secret` names a key of a Secret in the release's namespace: {name: ..., key: ...}.

# A simulated tenant. With no issuer, nobody signs in, and only `kubectl port-forward` reaches it.
demo: false

# More than one needs `database` and `artifacts`.
replicas: 1

image:
  repository: corellium-mcp
  tag: "" # The chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []

# The address at which people log in to Corellium.
apiHost: ""
# The address that people use for this service, such as https://corellium-mcp.example.com.
publicUrl: ""

oidc:
  issuer: ""
  audience: ""
  groupsClaim: ""
  subjectClaim: ""
  scopes: []
  # For the pages, where people enter their tokens and approve calls.
  clientId: ""
  clientSecret: {}

# Seals stored tokens: `openssl rand -hex 32`. The other is the last key or the next, during a rotation.
keySecret: {}
otherKeySecret: {}

# The access file's groups, with its keys. `tokenSecret` takes the place of `token_file`.
groups: []
#  - name: mobile-security
#    destructive: ask
#  - name: ci
#    tokenSecret: {name: corellium, key: ci-token}

database:
  urlSecret: {} # postgresql://...

artifacts:
  url: "" # s3://BUCKET/PREFIX
  endpoint: ""
  region: ""
  # The name of a Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. For a workload identity, use
  # serviceAccount.annotations instead. The node's own role is never used.
  credentialsSecretName: ""

# A volume for one replica that lacks `database` or `artifacts`. It outlives the release.
persistence:
  enabled: false
  size: 50Gi
  storageClass: ""

# A key of a ConfigMap, {name: ..., key: ...}, with the authorities to trust for the tenant, the issuer, S3 and
# downloads. Include the public ones that you need. It is /etc/corellium-mcp/ca.pem, for PostgreSQL's sslrootcert.
caBundle: {}

# Other settings, without CORELLIUM_, such as {POOL_SIZE: 4, MAX_CONCURRENT_RUNS: 32}.
settings: {}
# Other variables, as in a pod, such as OTEL_EXPORTER_OTLP_ENDPOINT or HTTPS_PROXY.
extraEnv: []

sandbox:
  # `process` runs scripts inside the server's pod, behind Deno's permissions alone. Only the demo may.
  level: kubernetes
  image:
    repository: corellium-mcp-sandbox
    tag: "" # The chart's appVersion. It must be of the server's release.
  runtimeClass: gvisor
  # Where sandboxes run and what they reserve: nodeSelector, tolerations, affinity, topologySpreadConstraints,
  # priorityClassName, labels, requests, and imagePullSecrets, which lie in the sandboxes' namespace.
  pod: {}
  # It must hold nothing else. The default is the release's namespace with "-sandboxes".
  namespace: ""
  createNamespace: true
  # A ResourceQuota's `hard`. By default `pods` has room for all runs and pools, twice over for an upgrade.
  quota: {}
  # Refuses any pod there that has another RuntimeClass, a token, or a volume other than an emptyDir.
  admissionPolicy: true

drain:
  # A pod that is ending takes new runs for this long, while the proxies learn of it.
  pauseSeconds: 5
  # Then its runs have this long to end, before they are interrupted.
  seconds: 60

service:
  type: ClusterIP
  port: 80
  annotations: {}

# For publicUrl's host.
ingress:
  enabled: false
  className: ""
  tlsSecretName: ""
  # Uploads are large and streamed, and replies are long streams. Other controllers need their own equivalents.
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "3600"

# /metrics on each pod's port `metrics`, 9090, with no sign-in. The Service and the ingress don't lead there.
metrics:
  enabled: false

serviceAccount:
  annotations: {}

resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 2Gi}
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
