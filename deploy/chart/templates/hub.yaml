{{- define "skein.hub.providerFile" }}
{{- dict "providers" .Values.hub.clusterProfiles.providers | toPrettyJson }}
{{- end }}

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
  {{- range $n, $_ := $hub.kubeconfigSecrets }}
  - --cluster-kubeconfig=/etc/skein/kubeconfigs-{{ $n }}
  {{- end }}
  {{- if $hub.clusterProfiles.providers }}
  - --clusterprofile-provider-file=/etc/skein/profiles/providers.json
  {{- end }}
  {{- with $hub.clusterProfiles.namespaces }}
  - {{ print "--clusterprofile-namespaces=" (join "," .) | quote }}
  {{- end }}
  {{- range $hub.allowPrograms }}
  - {{ print "--allow-program=" . | quote }}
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
files:
  {{- with $hub.search.tlsSecret }}
  - {name: tls, secret: {secretName: {{ quote . }}}}
  {{- end }}
  {{- range $n, $secret := $hub.kubeconfigSecrets }}
  - {name: kubeconfigs-{{ $n }}, secret: {secretName: {{ quote $secret }}}}
  {{- end }}
{{- if $hub.clusterProfiles.providers }}
  - {name: profiles, configMap: {name: {{ include "skein.name" (dict "root" . "part" "hub") }}}}
# The file is read once, so a change must replace the Pods.
annotations: {skein.dev/config-digest: {{ include "skein.hub.providerFile" . | sha256sum | quote }}}
{{- end }}
{{- end }}

{{- if .Values.hub.enabled }}
{{- $part := dict "root" . "part" "hub" }}
{{- if .Values.hub.clusterProfiles.providers }}
apiVersion: v1
kind: ConfigMap
{{ include "skein.metadata" $part }}
data:
  providers.json: | {{- include "skein.hub.providerFile" . | nindent 4 }}
{{- end }}
{{- include "skein.workload" (merge (dict "own" (include "skein.hub" .)) $part) }}
{{- include "skein.daemon.service" $part }}
{{- end }}
