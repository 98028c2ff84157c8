{{- if and .Values.settings.restartDeployments (not .Values.settings.observeOnly) }}
# The right to patch Deployments would let the controller change what any of them runs. This leaves it one annotation.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "mullion.fullname" . }}-restarts
  labels:
    {{- include "mullion.controllerLabels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [deployments]
  matchConditions:
    - name: by-the-controller
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "mullion.serviceAccountName" . }}'
  variables:
    - name: before
      expression: oldObject.spec.template.metadata.?annotations.orValue({})
    - name: after
      expression: object.spec.template.metadata.?annotations.orValue({})
  validations:
    - message: Mullion may restart only a Deployment of one replica
      reason: Forbidden
      expression: object.spec.replicas == 1
    - message: Mullion may set only the annotation mullion.sh/restarted-for
      reason: Forbidden
      expression: >-
        [variables.before, variables.after].all(side, side.all(key,
          key == 'mullion.sh/restarted-for' || variables.before[?key] == variables.after[?key]))
    {{- range $part, $free := dict
      "metadata" "'generation', 'managedFields', 'resourceVersion'"
      "spec" "'template'"
      "spec.template" "'metadata'"
      "spec.template.metadata" "'annotations'" }}
    - message: Mullion may change nothing else in a Deployment's {{ $part }}
      reason: Forbidden
      expression: >-
        [dyn(object.{{ $part }}), dyn(oldObject.{{ $part }})].all(side, side.all(field,
          field in [{{ $free }}] || dyn(object.{{ $part }})[?field] == dyn(oldObject.{{ $part }})[?field]))
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "mullion.fullname" . }}-restarts
  labels:
    {{- include "mullion.controllerLabels" . | nindent 4 }}
spec:
  policyName: {{ include "mullion.fullname" . }}-restarts
  validationActions: [Deny]
{{- end }}
