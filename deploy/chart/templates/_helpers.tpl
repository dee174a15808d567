{{- define "whypending.selector" -}}
app.kubernetes.io/name: whypending
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "whypending.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "whypending.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- /* A tag of digits alone is read from a values file as a float. */}}
{{- define "whypending.image" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
{{- if and (kindIs "float64" $tag) (eq (floor $tag) $tag) }}{{ $tag = int64 $tag }}{{ end }}
{{- required "image.repository is required" .Values.image.repository }}:{{ $tag }}
{{- end }}
