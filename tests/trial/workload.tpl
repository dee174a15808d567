{{- define "workload" }}
{{- $v := .values }}
apiVersion: apps/v1
kind: {{ .kind }}
metadata:
  name: {{ .name }}
  labels:
    app: {{ .name }}
    app.kubernetes.io/instance: {{ .release }}
spec:
  {{- if ne .kind "DaemonSet" }}
  replicas: {{ $v.replicaCount }}
  {{- end }}
  {{- with $v.strategy }}
  {{ if eq $.kind "Deployment" }}strategy{{ else }}updateStrategy{{ end }}: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- if eq .kind "StatefulSet" }}
  serviceName: {{ .name }}
  podManagementPolicy: {{ $v.podManagementPolicy }}
  {{- end }}
  selector:
    matchLabels:
      app: {{ .name }}
  template:
    metadata:
      labels:
        app: {{ .name }}
        app.kubernetes.io/instance: {{ .release }}
    spec:
      {{- with $v.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $v.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $v.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $v.topologySpreadConstraints }}
      topologySpreadConstraints: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $v.priorityClassName }}
      priorityClassName: {{ . }}
      {{- end }}
      containers:
        - name: main
          image: {{ $v.image }}
          resources: {{- toYaml $v.resources | nindent 12 }}
          {{- with $v.securityContext }}
          securityContext: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with $v.hostPort }}
          ports:
            - {containerPort: {{ . }}, hostPort: {{ . }}, protocol: TCP}
          {{- end }}
          {{- if $v.persistence.enabled }}
          volumeMounts:
            - {name: data, mountPath: /data}
          {{- end }}
        {{- if $v.sidecar.enabled }}
        - name: log-shipper
          image: registry.example.com/log-shipper:3.1
          resources: {{- toYaml $v.sidecar.resources | nindent 12 }}
          {{- with $v.securityContext }}
          securityContext: {{- toYaml . | nindent 12 }}
          {{- end }}
        {{- end }}
{{- if and $v.persistence.enabled (eq .kind "StatefulSet") }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec: {{- include "claim" $v.persistence | nindent 8 }}
{{- else if $v.persistence.enabled }}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: {{ .name }}-data
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .name }}-data
  labels:
    app.kubernetes.io/instance: {{ .release }}
spec: {{- include "claim" $v.persistence | nindent 2 }}
{{- end }}
{{- end }}

{{- define "claim" -}}
accessModes: [ReadWriteOnce]
resources:
  requests:
    storage: {{ .size }}
{{- with .storageClass }}
storageClassName: {{ . }}
{{- end }}
{{- end }}
