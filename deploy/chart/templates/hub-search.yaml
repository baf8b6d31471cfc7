{{- define "skein.rules.registries" }}
- {apiGroups: [search.karmada.io], resources: [resourceregistries], verbs: [get, list, watch, patch]}
- {apiGroups: [search.karmada.io], resources: [resourceregistries/status], verbs: [update]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
{{- end }}

{{/* Takes the verbs. */}}
{{- define "skein.rules.searchAddress" }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [skein-search], verbs: [{{ . }}]}
{{- end }}

{{- if and .Values.hub.enabled (has "search" .Values.hub.controllers) }}
{{- $part := dict "root" . "part" "hub" }}
{{- $local := merge (dict "namespace" (include "skein.clusterNamespace" .)) $part }}
# The leader fills it in. If the hub had to make it, it would need the right to make roles.
apiVersion: v1
kind: ConfigMap
{{ include "skein.metadata" (merge (dict "name" "skein-search") $local) }}
{{- include "skein.grantDelegation" $part }}
{{- include "skein.grant" (merge (dict "purpose" "registries" "rules" (include "skein.rules.registries" .)) $part) }}
{{- include "skein.grant" (merge (dict "purpose" "publish-address" "rules" (include "skein.rules.searchAddress" "get, update")) $local) }}

{{- $readers := list }}
{{- range .Values.hub.search.addressReaders }}
{{- $readers = append $readers (dict "apiGroup" "rbac.authorization.k8s.io" "kind" "Group" "name" .) }}
{{- end }}
{{- with $readers }}
{{- include "skein.grant" (merge (dict "purpose" "read-address" "rules" (include "skein.rules.searchAddress" "get") "subjects" .) $local) }}
{{- end }}

{{- /* A standby is ready but does not listen, so a Service in front of several replicas would drop connections. */}}
{{- if le (int .Values.hub.replicas) 1 }}
---
apiVersion: v1
kind: Service
{{ include "skein.metadata" (merge (dict "name" (include "skein.name" (dict "root" . "part" "search"))) $part) }}
spec:
  type: {{ .Values.hub.search.serviceType | quote }}
  selector: {{- include "skein.selector" $part | nindent 4 }}
  ports: [{name: search, port: 8443, targetPort: search}]
{{- end }}
{{- end }}
