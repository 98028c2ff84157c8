{{- $_ := required "settings.clusterName is required: the name of the EKS cluster" .Values.settings.clusterName }}
{{- if and (gt (int .Values.replicas) 1) (eq (toString .Values.settings.leaderElection) "false") }}
{{- fail "settings.leaderElection can be false only with one replica" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "mullion.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "mullion.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "mullion.controllerLabelsWith" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "mullion.serviceAccountName" . }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      dnsPolicy: {{ .Values.dnsPolicy }}
      enableServiceLinks: false
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      os:
        name: linux
      nodeSelector:
        {{- merge (dict "kubernetes.io/os" "linux") (.Values.nodeSelector | default dict) | toYaml | nindent 8 }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      affinity:
        {{- include "mullion.affinity" . | nindent 8 }}
      topologySpreadConstraints:
        {{- include "mullion.topologySpreadConstraints" . | nindent 8 }}
      securityContext:
        {{- include "mullion.podSecurityContext" . | nindent 8 }}
      {{- with .Values.extraVolumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: controller
          image: {{ include "mullion.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: LISTEN_ADDRESS
              value: "{{ ternary "[::]" "0.0.0.0" .Values.ipv6 }}:{{ .Values.port }}"
            {{- with include "mullion.imagePulls.name" . }}
            - name: IMAGE_PULL_NAMESPACE
              value: {{ . }}
            {{- end }}
            {{- with .Values.region }}
            - name: AWS_REGION
              value: {{ quote . }}
            {{- end }}
            {{- range $name, $value := .Values.settings }}
            {{- $text := kindIs "slice" $value | ternary (join "," $value) (toString $value) }}
            {{- if and $text (not (kindIs "invalid" $value)) }}
            - name: {{ snakecase $name | upper }}
              {{- /* Kubernetes would expand $(NAME) in a value. */}}
              value: {{ replace "$" "$$" $text | quote }}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.extraEnvFrom }}
          envFrom:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.extraVolumeMounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: http
              containerPort: {{ .Values.port }}
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 10
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            timeoutSeconds: 10
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- include "mullion.securityContext" . | nindent 12 }}
