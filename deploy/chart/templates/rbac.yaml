{{- /* deploy/rbac.yaml holds the roles, and binds them only to whypending/whypending. */}}
{{- $inCluster := false }}
{{- range .Values.config.clusters }}{{ if and . .in_cluster }}{{ $inCluster = true }}{{ end }}{{ end }}
{{- $bound := and (eq .Release.Name "whypending") (eq .Release.Namespace "whypending") }}
{{- if and .Values.serviceAccount.bind $inCluster (not $bound) }}
{{- range $namespace := list "" "kube-system" "kube-node-lease" }}
{{- $role := ternary "ClusterRole" "Role" (eq $namespace "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  name: {{ printf "whypending:%s:%s" $.Release.Namespace $.Release.Name | quote }}
  {{- with $namespace }}
  namespace: {{ . }}
  {{- end }}
  labels:
    {{- include "whypending.selector" $ | nindent 4 }}
roleRef: {kind: {{ $role }}, name: whypending, apiGroup: rbac.authorization.k8s.io}
subjects:
  - {kind: ServiceAccount, name: {{ $.Release.Name | quote }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
