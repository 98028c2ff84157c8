apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "mullion.metadata" . | nindent 2 }}
rules:
  # RBAC cannot confine a create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ .Values.settings.leaseName | default "mullion" | quote }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "mullion.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "mullion.fullname" . }}
{{ include "mullion.subjects" . }}
---
# Whether Windows pods get addresses, and whether the node role may join as a Windows node.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "mullion.fullname" . }}-checks
  namespace: kube-system
  labels:
    {{- include "mullion.controllerLabels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [amazon-vpc-cni, aws-auth]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "mullion.fullname" . }}-checks
  namespace: kube-system
  labels:
    {{- include "mullion.controllerLabels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "mullion.fullname" . }}-checks
{{ include "mullion.subjects" . }}
{{- if not .Values.settings.observeOnly }}
---
# Events about Nodes are kept here. EKS says in one that it cannot give a type Windows pod addresses.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "mullion.fullname" . }}-node-events
  namespace: default
  labels:
    {{- include "mullion.controllerLabels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "mullion.fullname" . }}-node-events
  namespace: default
  labels:
    {{- include "mullion.controllerLabels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "mullion.fullname" . }}-node-events
{{ include "mullion.subjects" . }}
{{- end }}
