{{- define "skein.projection" }}
{{- $projection := .Values.projection }}
args:
  - projection
  - serve
  - --secure-port=6443
  - --apiservice-service-name={{ include "skein.name" (dict "root" . "part" "projection") }}
  - {{ print "--apiservice-service-namespace=" .Release.Namespace | quote }}
  - {{ print "--datasource-namespaces=" (join "," $projection.datasourceNamespaces) | quote }}
  {{- with $projection.groupSuffixes }}
  - {{ print "--projection-group-suffixes=" (join "," .) | quote }}
  {{- end }}
  {{- if gt (int $projection.replicas) 1 }}
  - --has-peers
  {{- end }}
  {{- with $projection.tlsSecret }}
  - --tls-cert-file=/etc/skein/tls/tls.crt
  - --tls-private-key-file=/etc/skein/tls/tls.key
  - --apiservice-ca-bundle-file=/etc/skein/tls/ca.crt
files: [{name: tls, secret: {secretName: {{ quote . }}}}]
  {{- end }}
# SQLite needs temporary files for a sort that does not fit in its cache.
tmp: true
ports: [{name: https, containerPort: 6443}]
probes:
  live: {path: /livez, port: https, scheme: HTTPS}
  ready: {path: /readyz, port: https, scheme: HTTPS}
# Requests keep coming until the Service has let go of the Pod.
lifecycle: {preStop: {sleep: {seconds: 5}}}
{{- end }}

{{- if .Values.projection.enabled }}
{{- $part := dict "root" . "part" "projection" }}
apiVersion: v1
kind: Service
{{ include "skein.metadata" $part }}
spec:
  selector: {{- include "skein.selector" $part | nindent 4 }}
  ports: [{name: https, port: 443, targetPort: https}]
{{- include "skein.workload" (merge (dict "own" (include "skein.projection" .)) $part) }}
{{- end }}
