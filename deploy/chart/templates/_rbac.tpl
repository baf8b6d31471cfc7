{{/*
A role of "rules", and its binding to the part's account or to "subjects". It holds in "namespace", or in all if that is empty.
With "role" in place of "rules", it binds a Role that exists. "purpose" keeps a part's roles apart.
*/}}
{{- define "skein.grant" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $name := printf "%s:%s:%s" .root.Release.Namespace (include "skein.name" .) .purpose }}
{{- $metadata := dict "name" $name "labels" (include "skein.labels" . | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- $account := dict "kind" "ServiceAccount" "name" (include "skein.name" .) "namespace" .root.Release.Namespace }}
{{- with .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- trim . | nindent 2 }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .role | default $name | quote }}}
subjects: {{- .subjects | default (list $account) | toYaml | nindent 2 }}
{{- end }}

{{/* Takes the Lease's name. No rule can limit "create" to a name. */}}
{{- define "skein.rules.election" }}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ quote . }}], verbs: [get, update]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
{{- end }}

{{- define "skein.rules.secrets" }}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}
{{- end }}

{{- define "skein.rules.reviews" }}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}

{{/* Lets a server ask the cluster who a caller is and what they may do, and read the authorities of client certificates. */}}
{{- define "skein.grantDelegation" }}
{{- include "skein.grant" (merge (dict "purpose" "reviews" "rules" (include "skein.rules.reviews" .)) .) }}
{{- include "skein.grant" (merge (dict "purpose" "authorities" "namespace" "kube-system" "role" "extension-apiserver-authentication-reader") .) }}
{{- end }}
