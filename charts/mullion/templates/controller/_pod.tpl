{{/* The defaults here are not in values.yaml, because `helm upgrade --reuse-values` would then drop them. */}}

{{/*
The value `affinity`, with one more expression in each required term: on a node of its own making, the controller
could evict itself with nothing left to launch another.
*/}}
{{- define "mullion.affinity" -}}
{{- $affinity := .Values.affinity | default dict | deepCopy -}}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" -}}
{{- $unmanaged := dict "key" "mullion.sh/provisioner" "operator" "DoesNotExist" -}}
{{- $terms := dig "nodeAffinity" $required "nodeSelectorTerms" list $affinity | default (list dict) -}}
{{- range $terms -}}
{{- $_ := append (.matchExpressions | default list) $unmanaged | set . "matchExpressions" -}}
{{- end -}}
{{- mergeOverwrite $affinity (dict "nodeAffinity" (dict $required (dict "nodeSelectorTerms" $terms))) | toYaml -}}
{{- end }}

{{- define "mullion.topologySpreadConstraints" -}}
{{- $defaults := list -}}
{{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" -}}
{{- $defaults = append $defaults (dict "topologyKey" . "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway") -}}
{{- end -}}
{{- $constraints := .Values.topologySpreadConstraints | default $defaults | deepCopy -}}
{{- $ours := dict "matchLabels" (include "mullion.selectorLabels" . | fromYaml) -}}
{{- range $constraints -}}
{{- $_ := .labelSelector | default $ours | set . "labelSelector" -}}
{{- end -}}
{{- toYaml $constraints -}}
{{- end }}

{{- define "mullion.podSecurityContext" -}}
{{- $defaults := dict "runAsNonRoot" true "runAsUser" 65532 "runAsGroup" 65532 "fsGroup" 65532
  "seccompProfile" (dict "type" "RuntimeDefault") -}}
{{- .Values.podSecurityContext | default dict | mergeOverwrite $defaults | toYaml -}}
{{- end }}

{{- define "mullion.securityContext" -}}
{{- $defaults := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true
  "capabilities" (dict "drop" (list "ALL")) -}}
{{- .Values.securityContext | default dict | mergeOverwrite $defaults | toYaml -}}
{{- end }}
