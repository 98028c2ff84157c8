{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "mullion.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "mullion.controllerLabelsWith" (list . .Values.dashboard.labels) | nindent 4 }}
data:
  mullion.json: |
    {{- .Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
