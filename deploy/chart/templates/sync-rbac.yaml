{{/* These two take a resource of the config. */}}
{{- define "skein.rules.export" }}
- {apiGroups: [{{ regexReplaceAll "/?[^/]*$" .apiVersion "" | quote }}], resources: [{{ quote .plural }}], verbs: [get, list, watch]}
{{- end }}

{{- define "skein.rules.import" }}
{{- $group := regexReplaceAll "/?[^/]*$" .apiVersion "" | quote }}
- {apiGroups: [{{ $group }}], resources: [{{ quote .plural }}], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [{{ $group }}], resources: [{{ print .plural "/status" | quote }}], verbs: [update]}
{{- end }}

{{- if .Values.sync.enabled }}
{{- $part := dict "root" . "part" "sync" }}
{{- $config := .Values.sync.config }}
{{- $name := $config.name | default "skein-sync" }}
{{- $lease := ternary $name (print "skein-sync-" $name) (eq $name "skein-sync") }}
{{- include "skein.grant" (merge (dict "purpose" "election" "namespace" .Release.Namespace "rules" (include "skein.rules.election" $lease)) $part) }}

{{- /* Rules by namespace, where "" is all of them. */}}
{{- $rules := dict }}
{{- range $resource := $config.resources }}
  {{- $direction := $resource.direction | default "both" }}
  {{- if ne $direction "import" }}
    {{- range $resource.namespaces | default (list "") }}
      {{- $_ := set $rules . (print (get $rules .) (include "skein.rules.export" $resource)) }}
    {{- end }}
  {{- end }}
  {{- if ne $direction "export" }}
    {{- if not (or $config.localNamespace $config.keepNamespaces) }}
      {{- fail "sync.config: imports need a place; set localNamespace, or keepNamespaces: true" }}
    {{- end }}
    {{- $place := ternary "" ($config.localNamespace | default "") ($resource.clusterScoped | default false) }}
    {{- $_ := set $rules $place (print (get $rules $place) (include "skein.rules.import" $resource)) }}
  {{- end }}
{{- end }}
{{- range $namespace, $text := $rules }}
{{- include "skein.grant" (merge (dict "purpose" "objects" "namespace" $namespace "rules" $text) $part) }}
{{- end }}
{{- end }}
