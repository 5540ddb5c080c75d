# No image is published. Build deploy/hub.Dockerfile, push it, and name it here.
image:
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

kubernetes:
  # Watch pods, and accept their service-account tokens.
  enabled: true
  # The namespaces in which agents run; by default the release's own. Each must exist. It gets a
  # Role for the hub, and a ConfigMap with the hub's address and CA.
  namespaces: []
  # Watch every namespace, and let a selected pod in any of them report.
  allNamespaces: false
  # Only the pods that match are watched, and only they may use a service-account token.
  selector: clawguest/guest=true
  # The audience of the pods' projected tokens.
  audience: clawguest
  # Pods that a platform builds, whose guests have a fleet token and the pod's name as their id:
  #   - {namespace: sandboxes, prefix: sbx-, selector: "app=sandbox"}
  fleets: []

# Where people open the hub's page, such as https://hub.example.com. Webhooks link to it.
publicURL: ""

# More than one replica needs a database.
replicas: 1

# A PostgreSQL URL, given here or in a Secret of yours. Without one the hub uses SQLite on a volume.
database:
  url: ""
  existingSecret: ""
  key: url

# SQLite's volume. The claim that the chart makes outlives helm uninstall.
persistence:
  # With false, the hub forgets everything when its pod is replaced.
  enabled: true
  size: 5Gi
  storageClass: ""
  existingClaim: ""

tls:
  # Set false only if a service mesh encrypts the hub's traffic. Otherwise tokens cross the cluster's network in clear.
  enabled: true
  # Names and addresses for the generated certificate, beside those of the Service and localhost.
  extraNames: []
  # A kubernetes.io/tls Secret of yours, in place of a generated CA and certificate.
  existingSecret: ""
  # The PEM of the CA that signed it, for the guests' ConfigMap. The default is that Secret's ca.crt.
  ca: ""

# The address in the guests' ConfigMap. The default is the Service's.
guestAddress: ""

# A Secret of yours, in place of the generated one. Its keys are the hub's variables: CLAWGUEST_HUB_SECRET,
# CLAWGUEST_OPERATOR_TOKEN and, with a webhook, CLAWGUEST_WEBHOOK_URL and CLAWGUEST_WEBHOOK_SECRET.
existingSecret: ""

webhook:
  url: ""

service:
  type: ClusterIP
  port: 7070
  annotations: {}

# text, or json for a log collector.
logFormat: text

# More flags for clawguest-hub serve, and more variables in the form that a container takes.
extraArgs: []
extraEnv: []

resources:
  requests: {cpu: 100m, memory: 128Mi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
