{{- define "skein.hub" }}
{{- $hub := .Values.hub }}
{{- $search := has "search" $hub.controllers }}
args:
  - hub
  - {{ print "--controllers=" (join "," $hub.controllers) | quote }}
  - {{ print "--cluster-namespace=" (include "skein.clusterNamespace" .) | quote }}
  {{- include "skein.daemon.args" . | nindent 2 }}
  {{- with $hub.id }}
  - {{ print "--hub-id=" . | quote }}
  {{- end }}
  {{- if $hub.policy.propagateNamespaces }}
  - --propagate-namespaces
  {{- end }}
  {{- if $search }}
  - --search-bind-address=:8443
  {{- with $hub.search.url }}
  - {{ print "--search-url=" . | quote }}
  {{- else }}
  - --search-advertise-address=$(POD_IP)
  {{- end }}
  {{- end }}
  {{- if $hub.search.tlsSecret }}
  - --search-cert-dir=/etc/skein/tls
  {{- end }}
env: [{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]
ports:
  {{- include "skein.daemon.ports" . | nindent 2 }}
  {{- if $search }}
  - {name: search, containerPort: 8443}
  {{- end }}
probes: {{- include "skein.daemon.probes" . | nindent 2 }}
{{- with $hub.search.tlsSecret }}
files: [{name: tls, secret: {secretName: {{ quote . }}}}]
{{- end }}
{{- end }}

{{- if .Values.hub.enabled }}
{{- $part := dict "root" . "part" "hub" }}
{{- include "skein.workload" (merge (dict "own" (include "skein.hub" .)) $part) }}
{{- include "skein.daemon.service" $part }}
{{- end }}
