{{- $sqlite := eq .Values.database "sqlite" }}
{{- if not (has .Values.database (list "sqlite" "postgresql")) }}{{ fail "database must be sqlite or postgresql" }}{{ end }}
{{- if and $sqlite (gt (int .Values.replicas) 1) }}{{ fail "several replicas need database: postgresql" }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "whypending.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: {{ ternary "Recreate" "RollingUpdate" $sqlite }}
  selector:
    matchLabels:
      {{- include "whypending.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "whypending.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        checksum/config: {{ toYaml (list .Values.config .Values.ssh) | sha256sum }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "whypending.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: whypending
          image: {{ include "whypending.image" . | quote }}
          envFrom:
            - secretRef: {name: {{ .Values.existingSecret | quote }}}
          env:
            - {name: WHYPENDING_CLUSTERS, value: {{ join "," .Values.clusters | quote }}}
            {{- if not $sqlite }}
            # Named, so that without the key the pod does not start on a SQLite file of its own.
            - name: WHYPENDING_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: {{ .Values.existingSecret | quote }}, key: WHYPENDING_DATABASE_URL}
            {{- end }}
            {{- if .Values.kubeconfigSecret }}
            - {name: KUBECONFIG, value: /etc/kubeconfig/config}
            {{- end }}
            {{- with .Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/whypending, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if $sqlite }}
            - {name: data, mountPath: /data}
            {{- end }}
            {{- if .Values.kubeconfigSecret }}
            - {name: kubeconfig, mountPath: /etc/kubeconfig, readOnly: true}
            {{- end }}
            {{- if .Values.ssh.keySecret }}
            - {name: ssh, mountPath: /etc/whypending-ssh, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - {name: config, configMap: {name: {{ .Release.Name | quote }}}}
        - {name: tmp, emptyDir: {}}
        {{- if $sqlite }}
        - {name: data, persistentVolumeClaim: {claimName: {{ .Release.Name | quote }}}}
        {{- end }}
        {{- with .Values.kubeconfigSecret }}
        - {name: kubeconfig, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with .Values.ssh.keySecret }}
        - {name: ssh, secret: {secretName: {{ quote . }}, defaultMode: 0440}}
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
