{{/* The namespace of the pods that pull images, and the name of all else that belongs to them. Empty if there are none. */}}
{{- define "mullion.imagePulls.name" -}}
{{- if and (dig "enabled" true (.Values.imagePulls | default dict)) (not .Values.settings.observeOnly) -}}
{{ include "mullion.fullname" . }}-image-pulls
{{- end -}}
{{- end }}

{{- define "mullion.imagePulls.metadata" -}}
name: {{ include "mullion.imagePulls.name" . }}
labels:
  {{- include "mullion.controllerLabels" . | nindent 2 }}
{{- end }}
