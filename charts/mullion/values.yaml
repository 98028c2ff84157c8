image:
  # Required: where you pushed the image built from the project's Dockerfile.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Each flag of mullion-controller, in camel case. What is left out keeps the controller's default.
settings:
  # Required: the name of the EKS cluster.
  clusterName: ""
  # The SQS queue that receives EC2's notices. Interruptions are not handled if empty.
  interruptionQueue: ""
  # Gives the controller the right to restart Deployments of one replica, which `soleReplicas: Surge` needs.
  restartDeployments: false

# Lets nodes pull images before their pods come. Adds the namespace FULLNAME-image-pulls, in which the controller may
# create pods that run nothing.
imagePulls:
  enabled: true
  # For registries that the node's own role does not open. The Secrets must be in that namespace.
  imagePullSecrets: []

# With settings.serveKarpenterKinds, install those of Karpenter's CRDs that the cluster lacks. Switch it off if the cluster
# has them and the chart is rendered without seeing the cluster, as by `helm template` or Argo CD.
installKarpenterCrds: true

# IRSA and Pod Identity both supply the region. Set it if credentials come from elsewhere.
region: ""

serviceAccount:
  create: true
  # The release's full name if empty. Pod Identity needs only an association with this name.
  name: ""
  # For IRSA: eks.amazonaws.com/role-arn
  annotations: {}

replicas: 2
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 2Gi

# Serves /healthz, /readyz and /metrics.
port: 8080
# Set in an IPv6 cluster, so that the port is open on the pod's address.
ipv6: false
priorityClassName: system-cluster-critical
# Use Default if the cluster's DNS runs only on nodes that Mullion launches.
dnsPolicy: ClusterFirst
# Narrows the choice further. The controller always runs on Linux nodes that it does not manage.
nodeSelector: {}
tolerations:
  - key: CriticalAddonsOnly
    operator: Exists
# Each required node term also gets the rule that keeps the controller off Mullion's own nodes.
affinity: {}
# If empty, the replicas prefer different nodes and zones. A constraint without a labelSelector counts the controller's pods.
topologySpreadConstraints: []
# Merged over the defaults: user and group 65532, never root, and the runtime's seccomp profile.
podSecurityContext: {}
# Merged over the container's defaults: a read-only root, no capabilities and no privilege escalation.
securityContext: {}
podLabels: {}
podAnnotations: {}
# For example a proxy, or WEBHOOK_URL from a Secret.
extraEnv: []
extraEnvFrom: []
# For example a proxy's certificate authority.
extraVolumes: []
extraVolumeMounts: []

# Labels for every object and pod of the chart.
commonLabels: {}
# Replaces "mullion" in names and selectors. Set it before the first install, since a selector cannot change.
nameOverride: ""
fullnameOverride: ""

# These two need the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# Reports pending reboots of Windows nodes, of every build. A HostProcess container is its host's administrator.
rebootAgent:
  enabled: false
  image: mcr.microsoft.com/oss/kubernetes/windows-host-process-containers-base-image:v1.0.0
  # Write this file on a node to ask for a reboot. It counts until the next boot.
  sentinelPath: C:\ProgramData\Mullion\reboot-required
  intervalSeconds: 60
  # The API server's URL. If empty, the one that the node's kubelet uses.
  apiServer: ""
  # Narrows the choice among Windows nodes.
  nodeSelector: {}
  priorityClassName: system-node-critical
  resources:
    requests:
      cpu: 10m
      memory: 96Mi
