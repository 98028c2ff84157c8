{{- define "mullion.rebootAgent.name" -}}
{{ include "mullion.fullname" . }}-reboot-agent
{{- end }}

{{- define "mullion.rebootAgent.selectorLabels" -}}
app.kubernetes.io/name: {{ include "mullion.name" . }}-reboot-agent
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The name and labels of an object of the agent. */}}
{{- define "mullion.rebootAgent.metadata" -}}
name: {{ include "mullion.rebootAgent.name" . }}
labels:
  {{- include "mullion.labels" . | nindent 2 }}
  {{- include "mullion.rebootAgent.selectorLabels" . | nindent 2 }}
{{- end }}
