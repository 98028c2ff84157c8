{{- if .Values.rebootAgent.enabled }}
{{- $script := .Files.Get "scripts/reboot-agent.ps1" }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "mullion.rebootAgent.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
data:
  reboot-agent.ps1: |
    {{- $script | trimSuffix "\n" | nindent 4 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "mullion.rebootAgent.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  selector:
    matchLabels:
      {{- include "mullion.rebootAgent.selectorLabels" . | nindent 6 }}
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 25%
  template:
    metadata:
      labels:
        {{- include "mullion.rebootAgent.selectorLabels" . | nindent 8 }}
        {{- with include "mullion.commonLabels" . | fromYaml }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        checksum/script: {{ sha256sum $script }}
    spec:
      os:
        name: windows
      nodeSelector:
        {{- merge (dict "kubernetes.io/os" "windows") (.Values.rebootAgent.nodeSelector | default dict) | toYaml | nindent 8 }}
      # It must run on a cordoned node, to withdraw the signal after the reboot.
      tolerations:
        - operator: Exists
      priorityClassName: {{ .Values.rebootAgent.priorityClassName | quote }}
      serviceAccountName: {{ include "mullion.rebootAgent.name" . }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      terminationGracePeriodSeconds: 1
      hostNetwork: true
      securityContext:
        windowsOptions:
          hostProcess: true
          runAsUserName: NT AUTHORITY\SYSTEM
      containers:
        - name: agent
          # The image is empty, and the programs are the host's. That is why one DaemonSet serves every build.
          image: {{ .Values.rebootAgent.image | quote }}
          command:
            - C:\Windows\System32\WindowsPowerShell\v1.0\powershell.exe
            - -NoProfile
            - -NonInteractive
            - -ExecutionPolicy
            - Bypass
            - -Command
            - "& (Join-Path $env:CONTAINER_SANDBOX_MOUNT_POINT agent/reboot-agent.ps1)"
          env:
            - name: PATH
              value: C:\Windows\System32;C:\Windows
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: SENTINEL_PATH
              value: {{ .Values.rebootAgent.sentinelPath | quote }}
            - name: INTERVAL_SECONDS
              value: {{ .Values.rebootAgent.intervalSeconds | int | quote }}
            {{- with .Values.rebootAgent.apiServer }}
            - name: API_SERVER
              value: {{ . | quote }}
            {{- end }}
          resources:
            {{- toYaml .Values.rebootAgent.resources | nindent 12 }}
          volumeMounts:
            - name: script
              mountPath: /agent
      volumes:
        - name: script
          configMap:
            name: {{ include "mullion.rebootAgent.name" . }}
{{- end }}
