{{- if not .Values.config }}{{ fail "config is required: it is the content of whypending.yaml" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "whypending.metadata" . | nindent 2 }}
data:
  whypending.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
  {{- if .Values.ssh.keySecret }}
  known_hosts: {{ required "ssh.knownHosts is required with ssh.keySecret" .Values.ssh.knownHosts | quote }}
  {{- end }}
