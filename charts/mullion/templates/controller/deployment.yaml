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
        {{- include "mullion.controllerLabels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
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
        {{- merge (dict "kubernetes.io/os" "linux") .Values.nodeSelector | toYaml | nindent 8 }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      affinity:
        nodeAffinity:
          # On a node of its own making, the controller could evict itself with nothing left to launch another.
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: mullion.sh/provisioner
                    operator: DoesNotExist
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "mullion.selectorLabels" $ | nindent 14 }}
        {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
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
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
