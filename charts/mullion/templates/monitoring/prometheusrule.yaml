{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "mullion.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "mullion.controllerLabelsWith" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
