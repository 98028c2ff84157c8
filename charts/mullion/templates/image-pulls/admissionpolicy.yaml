{{- with $name := include "mullion.imagePulls.name" . }}
# The right to create pods would let the controller run anything on any node. This leaves it pods that run nothing.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "mullion.imagePulls.metadata" $ | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ $name }}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
  validations:
    - message: A pod that pulls images has no volumes, no access to its host and no further containers
      reason: Forbidden
      expression: >-
        dyn(object.spec).all(field, field in [
          'activeDeadlineSeconds', 'automountServiceAccountToken', 'containers', 'dnsPolicy', 'enableServiceLinks',
          'imagePullSecrets', 'nodeName', 'nodeSelector', 'preemptionPolicy', 'priority', 'priorityClassName',
          'restartPolicy', 'schedulerName', 'securityContext', 'serviceAccount', 'serviceAccountName',
          'terminationGracePeriodSeconds', 'tolerations']) &&
        dyn(object.spec.securityContext).all(field, false)
    - message: A pod that pulls images has no token, has the lowest priority, and ends by itself
      reason: Forbidden
      expression: >-
        object.spec.serviceAccountName == 'image-pulls' && !object.spec.?automountServiceAccountToken.orValue(true) &&
        object.spec.?priorityClassName.orValue('') == '{{ $name }}' &&
        object.spec.restartPolicy == 'Never' && has(object.spec.activeDeadlineSeconds)
    - message: A container that pulls an image runs nothing
      reason: Forbidden
      expression: >-
        object.spec.containers.all(container,
          container.?command.orValue([]) == ['/mullion-pulls-this-image-and-runs-nothing'] &&
          dyn(container).all(field, field in [
            'command', 'image', 'imagePullPolicy', 'name', 'resources', 'terminationMessagePath', 'terminationMessagePolicy']))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "mullion.imagePulls.metadata" $ | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
