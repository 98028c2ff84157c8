apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "mullion.fullname" . }}
  labels:
    {{- include "mullion.controllerLabels" . | nindent 4 }}
rules:
  # What the scheduler's decisions depend on.
  - apiGroups: [""]
    resources: [pods, nodes, namespaces, persistentvolumes, persistentvolumeclaims, limitranges]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [mullion.sh]
    resources: [provisioners, nodetemplates, machines]
    verbs: [get, list, watch]
  - apiGroups: [mullion.sh]
    resources: [commitments]
    verbs: [list, watch]
  # Their capacity and prices count in plans, in a cluster that has this kind.
  - apiGroups: [karpenter.sh]
    resources: [nodeoverlays]
    verbs: [list, watch]
  {{- if .Values.settings.serveKarpenterKinds }}
  - apiGroups: [karpenter.sh]
    resources: [provisioners]
    verbs: [get, list, watch]
  - apiGroups: [karpenter.k8s.aws]
    resources: [awsnodetemplates]
    verbs: [get, list, watch]
  {{- end }}
  {{- if .Values.settings.restartDeployments }}
  # The patch is confined to one annotation by the admission policy whose name ends in -restarts.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch{{ if not .Values.settings.observeOnly }}, patch{{ end }}]
  {{- end }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- if not .Values.settings.observeOnly }}
  - apiGroups: [mullion.sh]
    resources: [machines]
    verbs: [create, patch, delete]
  - apiGroups: [mullion.sh]
    resources: [provisioners, provisioners/status, nodetemplates, nodetemplates/status]
    verbs: [patch]
  {{- if .Values.settings.serveKarpenterKinds }}
  - apiGroups: [karpenter.sh]
    resources: [provisioners, provisioners/status]
    verbs: [patch]
  - apiGroups: [karpenter.k8s.aws]
    resources: [awsnodetemplates, awsnodetemplates/status]
    verbs: [patch]
  {{- end }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch, delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # Only past a drain's hard deadline, on a node that is dead, or one of the controller's own that pulls images.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  {{- if ne (toString .Values.settings.steering) "false" }}
  # Confined to one toleration by the admission policy of the same name.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "mullion.fullname" . }}
  labels:
    {{- include "mullion.controllerLabels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "mullion.fullname" . }}
{{ include "mullion.subjects" . }}
