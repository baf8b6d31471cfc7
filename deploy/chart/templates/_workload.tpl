{{/*
A part's account and Deployment. "own" is YAML with what sets it apart: args, ports, probes and, if it has them,
env, files (each a volume, to mount under /etc/skein), tmp (true for a writable /tmp), annotations and lifecycle.
*/}}
{{- define "skein.workload" }}
{{- $all := .root.Values }}
{{- $values := get $all .part }}
{{- $own := fromYaml .own }}
{{- $volumes := $own.files | default list }}
{{- $mounts := list }}
{{- range $own.files }}{{ $mounts = append $mounts (dict "name" .name "mountPath" (print "/etc/skein/" .name) "readOnly" true) }}{{ end }}
{{- $tmp := $own.tmp }}
{{- range $values.volumeMounts }}{{ if eq (clean .mountPath) "/tmp" }}{{ $tmp = false }}{{ end }}{{ end }}
{{- if $tmp }}
{{- $volumes = append $volumes (dict "name" "skein-tmp" "emptyDir" dict) }}
{{- $mounts = append $mounts (dict "name" "skein-tmp" "mountPath" "/tmp") }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "skein.metadata" . }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "skein.metadata" . }}
spec:
  replicas: {{ int $values.replicas }}
  {{- /* A claim may attach to one node only, and its files belong to root unless the Pod names a group. */}}
  {{- $claims := false }}
  {{- range $values.volumes }}{{ $claims = or $claims (hasKey . "persistentVolumeClaim") }}{{ end }}
  strategy: {{ ternary "{type: Recreate}" "{rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}" $claims }}
  selector:
    matchLabels: {{- include "skein.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "skein.selector" . | nindent 8 }}
      annotations: {{ merge (dict) ($own.annotations | default dict) $all.podAnnotations | toJson }}
    spec:
      serviceAccountName: {{ include "skein.name" . }}
      enableServiceLinks: false
      # The image names its user by number, so a cluster that assigns users can.
      securityContext:
        runAsNonRoot: true
        {{- if $claims }}
        fsGroup: 65532
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      {{- with $values.initContainers }}
      initContainers:
        {{- $restricted := dict "allowPrivilegeEscalation" false "capabilities" (dict "drop" (list "ALL")) "runAsUser" 65532 }}
        {{- range . }}
        - {{ ternary . (merge (dict "securityContext" $restricted) .) (hasKey . "securityContext") | toJson }}
        {{- end }}
      {{- end }}
      containers:
        - name: {{ .part }}
          {{- with $all.image }}
          image: {{ print .repository (ternary (print ":" (.tag | default $.root.Chart.AppVersion)) (print "@" .digest) (empty .digest)) | quote }}
          imagePullPolicy: {{ .pullPolicy | quote }}
          {{- end }}
          args:
            {{- range concat $own.args (list (print "--log-level=" $all.logLevel)) $values.extraArgs }}
            - {{ toJson . }}
            {{- end }}
          env: {{ concat ($own.env | default list) $values.env | default list | toJson }}
          ports: {{ toJson $own.ports }}
          # Liveness passes through any outage, which a restart would not mend.
          livenessProbe: {httpGet: {{ toJson $own.probes.live }}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {{ toJson $own.probes.ready }}, timeoutSeconds: 6, periodSeconds: 5}
          {{- with $own.lifecycle }}
          lifecycle: {{ toJson . }}
          {{- end }}
          resources: {{ toJson $values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts: {{ concat $mounts $values.volumeMounts | default list | toJson }}
      volumes: {{ concat $volumes $values.volumes | default list | toJson }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "skein.selector" . | nindent 14 }}
      {{- with $all.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick $all "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
{{- if gt (int $values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "skein.metadata" . }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "skein.selector" . | nindent 6 }}
{{- end }}
{{- end }}

{{/* What hub and sync share. They elect a leader even with one replica, since a rolling update runs two. */}}
{{- define "skein.daemon.args" -}}
- --leader-elect
- --metrics-bind-address=:8080
- --health-probe-bind-address=:8081
{{- end }}

{{- define "skein.daemon.ports" -}}
- {name: metrics, containerPort: 8080}
- {name: health, containerPort: 8081}
{{- end }}

{{- define "skein.daemon.probes" -}}
live: {path: /healthz, port: health}
ready: {path: /readyz, port: health}
{{- end }}

{{- define "skein.daemon.service" }}
---
apiVersion: v1
kind: Service
{{ include "skein.metadata" . }}
spec:
  clusterIP: None
  # The metrics of a Pod that is not ready say why.
  publishNotReadyAddresses: true
  selector: {{- include "skein.selector" . | nindent 4 }}
  ports: [{name: metrics, port: 8080, targetPort: metrics}]
{{- end }}
