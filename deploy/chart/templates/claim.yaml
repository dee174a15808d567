{{- if eq .Values.database "sqlite" }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "whypending.metadata" . | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ if eq (toString .) "-" }}""{{ else }}{{ quote . }}{{ end }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.persistence.size }}
{{- end }}
