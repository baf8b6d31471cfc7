{{- define "skein.rules.clusterNamespace" }}
- {apiGroups: [""], resources: [namespaces], resourceNames: [{{ include "skein.clusterNamespace" . | quote }}], verbs: [get]}
{{- include "skein.rules.secrets" . }}
{{- if .Values.hub.tokenRenewal.enabled }}
- {apiGroups: [""], resources: [secrets], {{ with .Values.hub.tokenRenewal.clusters }}resourceNames: {{ toJson . }}, {{ end }}verbs: [patch]}
{{- end }}
{{- include "skein.rules.election" "skein-hub" }}
{{- if has "policy" .Values.hub.controllers }}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [skein-policy], verbs: [create, patch]}
{{- end }}
{{- end }}

{{- define "skein.rules.clusters" }}
- {apiGroups: [multicluster.skein.dev], resources: [kubernetesclusters], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [multicluster.skein.dev], resources: [kubernetesclusters/status], verbs: [update]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get]}
{{- end }}

{{- define "skein.rules.profiles" }}
- {apiGroups: [multicluster.x-k8s.io], resources: [clusterprofiles], verbs: [list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
{{- end }}

{{- define "skein.rules.policy" }}
{{- range list "propagationpolicies" "clusterpropagationpolicies" "overridepolicies" "clusteroverridepolicies" "federatedresourcequotas" }}
- {apiGroups: [policy.karmada.io], resources: [{{ . }}], verbs: [list, watch]}
- {apiGroups: [policy.karmada.io], resources: [{{ . }}/status], verbs: [patch]}
{{- end }}
{{- if .removeKarmadaFinalizers }}
- {apiGroups: [policy.karmada.io], resources: [propagationpolicies, clusterpropagationpolicies], verbs: [get, patch]}
{{- end }}
{{- /* On Karmada's own API server, the hub checks these at its start. */}}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [karmada-controller-manager], verbs: [get]}
- {apiGroups: [work.karmada.io], resources: [resourcebindings, clusterresourcebindings], verbs: [list]}
- {apiGroups: [placement.skein.dev], resources: [placements], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [resourcequotas], verbs: [list, watch, create]}
- {apiGroups: [""], resources: [resourcequotas], resourceNames: [skein-templates-only], verbs: [get, delete]}
- {apiGroups: [""], resources: [resourcequotas/status], resourceNames: [skein-templates-only], verbs: [update]}
{{- range .resources }}
{{- $name := splitn "." 2 . }}
- {apiGroups: [{{ $name._1 | default "" | quote }}], resources: [{{ quote $name._0 }}], verbs: [get, list, watch]}
- {apiGroups: [{{ $name._1 | default "" | quote }}], resources: [{{ print $name._0 "/status" | quote }}], verbs: [update]}
{{- end }}
{{- end }}

{{- define "skein.rules.probe" }}
- {apiGroups: [batch], resources: [jobs], verbs: [create]}
- {apiGroups: [batch], resources: [jobs], resourceNames: [skein-probe], verbs: [get, delete]}
{{- end }}

{{- if .Values.hub.enabled }}
{{- $part := dict "root" . "part" "hub" }}
{{- $namespace := include "skein.clusterNamespace" . }}
{{- include "skein.grant" (merge (dict "purpose" "secrets" "namespace" $namespace "rules" (include "skein.rules.clusterNamespace" .)) $part) }}
{{- include "skein.grant" (merge (dict "purpose" "clusters" "rules" (include "skein.rules.clusters" .)) $part) }}
{{- if .Values.hub.clusterProfiles.providers }}
{{- range .Values.hub.clusterProfiles.namespaces | default (list $namespace) }}
{{- include "skein.grant" (merge (dict "purpose" "profiles" "namespace" . "rules" (include "skein.rules.profiles" $)) $part) }}
{{- end }}
{{- end }}
{{- if has "policy" .Values.hub.controllers }}
{{- include "skein.grant" (merge (dict "purpose" "policy" "rules" (include "skein.rules.policy" .Values.hub.policy)) $part) }}
{{- if or (has "jobs.batch" .Values.hub.policy.resources) (has "cronjobs.batch" .Values.hub.policy.resources) }}
{{- include "skein.grant" (merge (dict "purpose" "probe" "namespace" $namespace "rules" (include "skein.rules.probe" .)) $part) }}
{{- end }}
{{- end }}
{{- end }}
