{{- define "skein.rules.clusterNamespace" }}
- {apiGroups: [""], resources: [namespaces], resourceNames: [{{ include "skein.clusterNamespace" . | quote }}], verbs: [get]}
{{- include "skein.rules.secrets" . }}
{{- include "skein.rules.election" "skein-hub" }}
{{- end }}

{{- define "skein.rules.clusters" }}
- {apiGroups: [multicluster.skein.dev], resources: [kubernetesclusters], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [multicluster.skein.dev], resources: [kubernetesclusters/status], verbs: [update]}
{{- end }}

{{- define "skein.rules.policy" }}
{{- range list "propagationpolicies" "clusterpropagationpolicies" "overridepolicies" "clusteroverridepolicies" "federatedresourcequotas" }}
- {apiGroups: [policy.karmada.io], resources: [{{ . }}], verbs: [list, watch]}
- {apiGroups: [policy.karmada.io], resources: [{{ . }}/status], verbs: [patch]}
{{- end }}
- {apiGroups: [placement.skein.dev], resources: [placements], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
{{- if .propagateNamespaces }}
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
{{- end }}
{{- range .resources }}
{{- $name := splitn "." 2 . }}
- {apiGroups: [{{ $name._1 | default "" | quote }}], resources: [{{ quote $name._0 }}], verbs: [get, list, watch]}
- {apiGroups: [{{ $name._1 | default "" | quote }}], resources: [{{ print $name._0 "/status" | quote }}], verbs: [update]}
{{- end }}
{{- end }}

{{- if .Values.hub.enabled }}
{{- $part := dict "root" . "part" "hub" }}
{{- $namespace := include "skein.clusterNamespace" . }}
{{- include "skein.grant" (merge (dict "purpose" "secrets" "namespace" $namespace "rules" (include "skein.rules.clusterNamespace" .)) $part) }}
{{- include "skein.grant" (merge (dict "purpose" "clusters" "rules" (include "skein.rules.clusters" .)) $part) }}
{{- if has "policy" .Values.hub.controllers }}
{{- include "skein.grant" (merge (dict "purpose" "policy" "rules" (include "skein.rules.policy" .Values.hub.policy)) $part) }}
{{- end }}
{{- end }}
