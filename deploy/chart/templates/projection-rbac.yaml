{{- define "skein.rules.projections" }}
- {apiGroups: [crisp.kubecrisp.io], resources: [customresourceprojections], verbs: [get, list, watch]}
- {apiGroups: [crisp.kubecrisp.io], resources: [customresourceprojections/status], verbs: [update]}
- {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch]}
{{- end }}

{{- define "skein.rules.projectionEvents" }}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}

{{- if .Values.projection.enabled }}
{{- $part := dict "root" . "part" "projection" }}
{{- include "skein.grantDelegation" $part }}
{{- include "skein.grant" (merge (dict "purpose" "projections" "rules" (include "skein.rules.projections" .)) $part) }}
{{- /* A projection has no namespace, so its Events go to "default". */}}
{{- include "skein.grant" (merge (dict "purpose" "events" "namespace" "default" "rules" (include "skein.rules.projectionEvents" .)) $part) }}
{{- range .Values.projection.datasourceNamespaces }}
{{- if and $.Values.hub.enabled (eq . (include "skein.clusterNamespace" $)) }}
{{- fail (printf "projection.datasourceNamespaces: %s has the members' credentials; keep the DSNs in another namespace" .) }}
{{- end }}
{{- include "skein.grant" (merge (dict "purpose" "datasources" "namespace" . "rules" (include "skein.rules.secrets" .)) $part) }}
{{- end }}
{{- end }}
