{{- define "mullion.fullname" -}}
{{- $chart := .Values.nameOverride | default .Chart.Name -}}
{{- $name := contains $chart .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $chart) -}}
{{- .Values.fullnameOverride | default $name | trunc 48 | trimSuffix "-" -}}
{{- end }}

{{/* Not the chart's name, which is its alias in a parent chart: a Deployment's selector cannot change. */}}
{{- define "mullion.name" -}}
{{- .Values.nameOverride | default "mullion" | trunc 48 | trimSuffix "-" -}}
{{- end }}

{{/* commonLabels, without the two labels by which the chart selects its pods. */}}
{{- define "mullion.commonLabels" -}}
{{- omit (.Values.commonLabels | default dict) "app.kubernetes.io/name" "app.kubernetes.io/instance" | toYaml -}}
{{- end }}

{{- define "mullion.labels" -}}
{{- $standard := dict
  "app.kubernetes.io/part-of" "mullion"
  "app.kubernetes.io/version" .Chart.AppVersion
  "app.kubernetes.io/managed-by" .Release.Service
  "helm.sh/chart" (printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_") -}}
{{- include "mullion.commonLabels" . | fromYaml | mergeOverwrite $standard | toYaml -}}
{{- end }}

{{- define "mullion.selectorLabels" -}}
app.kubernetes.io/name: {{ include "mullion.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "mullion.controllerLabels" -}}
{{ include "mullion.labels" . }}
{{ include "mullion.selectorLabels" . }}
{{- end }}

{{/* Given the root context and some more labels: the controller's labels with those on top, and its selector intact. */}}
{{- define "mullion.controllerLabelsWith" -}}
{{- $labels := include "mullion.labels" (first .) | fromYaml -}}
{{- mergeOverwrite $labels (last . | default dict) (include "mullion.selectorLabels" (first .) | fromYaml) | toYaml -}}
{{- end }}

{{/* The name, namespace and labels of a namespaced object of the controller. */}}
{{- define "mullion.metadata" -}}
name: {{ include "mullion.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "mullion.controllerLabels" . | nindent 2 }}
{{- end }}

{{- define "mullion.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (include "mullion.fullname" .) -}}
{{- end }}

{{- define "mullion.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "mullion.serviceAccountName" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- define "mullion.image" -}}
{{- $repository := required "image.repository is required: build the Dockerfile and push the image to your own registry" .Values.image.repository -}}
{{- if .Values.image.digest -}}
{{ $repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end }}
