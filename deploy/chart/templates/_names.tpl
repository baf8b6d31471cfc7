{{/* Unless one says otherwise, the chart's helpers take a dict with "root", and "part": hub, sync or projection. */}}

{{/* A Service's name must start with a letter, have no dot, and leave room for a suffix. */}}
{{- define "skein.name" -}}
{{- $release := .root.Release.Name | replace "." "-" }}
{{- if not (hasPrefix "skein" $release) }}{{ $release = print "skein-" $release }}{{ end }}
{{- if gt (len $release) 50 }}{{ $release = print (trunc 42 $release) (sha256sum $release | trunc 8) }}{{ end }}
{{- $release }}-{{ .part }}
{{- end }}

{{- define "skein.selector" -}}
app.kubernetes.io/name: skein
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .part }}
{{- end }}

{{- define "skein.labels" -}}
{{ include "skein.selector" . }}
app.kubernetes.io/managed-by: {{ .root.Release.Service }}
helm.sh/chart: {{ print .root.Chart.Name "-" .root.Chart.Version | replace "+" "_" | quote }}
{{- end }}

{{/* Takes "name" and "namespace", if they are not the part's and the release's. */}}
{{- define "skein.metadata" -}}
metadata:
  name: {{ .name | default (include "skein.name" .) }}
  namespace: {{ .namespace | default .root.Release.Namespace | quote }}
  labels: {{- include "skein.labels" . | nindent 4 }}
{{- end }}

{{/* Takes the root. */}}
{{- define "skein.clusterNamespace" -}}
{{ .Values.hub.clusterNamespace | default .Release.Namespace }}
{{- end }}
