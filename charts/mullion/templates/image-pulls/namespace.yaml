{{- with $name := include "mullion.imagePulls.name" . }}
apiVersion: v1
kind: Namespace
metadata:
  {{- include "mullion.imagePulls.metadata" $ | nindent 2 }}
    pod-security.kubernetes.io/enforce: baseline
---
# It has no rights. Its pods get its imagePullSecrets.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: image-pulls
  namespace: {{ $name }}
  labels:
    {{- include "mullion.controllerLabels" $ | nindent 4 }}
automountServiceAccountToken: false
{{- with ($.Values.imagePulls | default dict).imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  {{- include "mullion.imagePulls.metadata" $ | nindent 2 }}
value: -1000000000
preemptionPolicy: Never
description: Any other pod may take the place of one that only pulls images.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "mullion.imagePulls.metadata" $ | nindent 2 }}
  namespace: {{ $name }}
rules:
  # Confined by the admission policy of the same name.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "mullion.imagePulls.metadata" $ | nindent 2 }}
  namespace: {{ $name }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
{{ include "mullion.subjects" $ }}
{{- end }}
