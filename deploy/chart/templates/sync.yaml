{{- define "skein.sync.config" }}
{{- $resources := list }}
{{- range .config.resources }}{{ $resources = append $resources (omit . "plural" "clusterScoped") }}{{ end }}
{{- $broker := dict "namespace" .broker.namespace "kubeconfig" "../broker/kubeconfig" }}
{{- merge (dict "broker" $broker "resources" $resources) (omit .config "resources") | toPrettyJson }}
{{- end }}

{{- define "skein.sync" }}
args:
  - sync
  - --config=/etc/skein/config/sync.json
  - {{ print "--cluster-namespace=" .Release.Namespace | quote }}
  {{- include "skein.daemon.args" . | nindent 2 }}
ports: {{- include "skein.daemon.ports" . | nindent 2 }}
probes: {{- include "skein.daemon.probes" . | nindent 2 }}
files:
  - {name: config, configMap: {name: {{ include "skein.name" (dict "root" . "part" "sync") }}}}
  - {name: broker, secret: {secretName: {{ quote .Values.sync.broker.kubeconfigSecret }}}}
# The file is read once, so a change must replace the Pods.
annotations: {skein.dev/config-digest: {{ include "skein.sync.config" .Values.sync | sha256sum | quote }}}
{{- end }}

{{- if .Values.sync.enabled }}
{{- $part := dict "root" . "part" "sync" }}
apiVersion: v1
kind: ConfigMap
{{ include "skein.metadata" $part }}
data:
  sync.json: | {{- include "skein.sync.config" .Values.sync | nindent 4 }}
{{- include "skein.workload" (merge (dict "own" (include "skein.sync" .)) $part) }}
{{- include "skein.daemon.service" $part }}
{{- end }}
