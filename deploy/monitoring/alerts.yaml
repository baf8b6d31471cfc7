# Prometheus alert rules for skein. docs/operations.md says what to do about each.
#
# namespace, job and watcher tell one installation from another. An alert about a cluster drops instance, so that it
# stays the same alert when another replica takes the cluster over.
groups:
  - name: skein-clusters
    rules:
      - alert: SkeinClusterDown
        expr: max by (namespace, job, watcher, cluster, reason) (skein_cluster_state{state=~"Disconnected|Invalid"})
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            Cluster {{ $labels.cluster }} is down ({{ $labels.reason }}).
            {{ if eq $labels.reason "Unreachable" }}Check its API server and the network to it.
            {{- else }}Replace the kubeconfig in its Secret.{{ end }}

      - alert: SkeinClusterDegraded
        expr: max by (namespace, job, watcher, cluster, reason) (skein_cluster_state{state="Degraded"})
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            Cluster {{ $labels.cluster }} is degraded ({{ $labels.reason }}).
            {{ if eq $labels.reason "Forbidden" }}Grant its credentials the missing permission.
            {{- else if eq $labels.reason "KindNotServed" }}Install the missing CRD there.
            {{- else if eq $labels.reason "CredentialsExpiring" }}Renew the credentials in its Secret.
            {{- else }}Fix what the Events on its Secret report.{{ end }}

      - alert: SkeinSecretRejected
        expr: max by (namespace, job, watcher) (skein_secrets_rejected) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Cluster Secrets have unusable or conflicting names ({{ $value }}). Annotate them with skein.dev/cluster-name.

  - name: skein-loops
    rules:
      # Hooks fail while their cluster is away, which SkeinClusterDown reports.
      - alert: SkeinLoopFailing
        expr: |
          sum by (namespace, job, watcher, cluster, loop) (rate(skein_loop_runs_total{result!="success"}[5m]))
            / sum by (namespace, job, watcher, cluster, loop) (rate(skein_loop_runs_total[5m])) > 0.5
          unless on (namespace, job, watcher, cluster) skein_cluster_state{state="Disconnected"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Most runs of loop {{ $labels.loop }} fail on cluster {{ $labels.cluster }}. Fix the error that it logs.

      - alert: SkeinHookStuck
        expr: |
          sum by (namespace, job, watcher, cluster, loop) (skein_loop_running) > 0
          unless sum by (namespace, job, watcher, cluster, loop) (rate(skein_loop_runs_total[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A hook of loop {{ $labels.loop }} does not return on cluster {{ $labels.cluster }}. Dump the goroutines, then restart the replica.

      # A long queue that shrinks is a first sync. One that nothing leaves is SkeinHookStuck's.
      - alert: SkeinLoopBehind
        expr: |
          max by (namespace, job, watcher, cluster, loop) (skein_loop_queue_depth > 100 and deriv(skein_loop_queue_depth[10m]) >= 0)
          and sum by (namespace, job, watcher, cluster, loop) (rate(skein_loop_runs_total[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Loop {{ $labels.loop }} does not keep up with cluster {{ $labels.cluster }}. Raise its Workers or QPS.

  - name: skein-replicas
    rules:
      - alert: SkeinAbsent
        expr: |
          group by (namespace, job, watcher) (last_over_time(skein_hub_watch_up[1d]))
          unless group by (namespace, job, watcher) (skein_hub_watch_up)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No replica of {{ $labels.job }} reports watcher {{ $labels.watcher }}. Check its Pods and their scraping.

      # A cold standby does not have the series.
      - alert: SkeinHubWatchDown
        expr: skein_hub_watch_up == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Replica {{ $labels.instance }} does not see the hub's Secrets. Check the hub and the permission to list and watch them.

      - alert: SkeinLeaseLost
        expr: skein_shard_lease_held == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Replica {{ $labels.instance }} has no valid Lease and serves no cluster. Check the hub and the permissions on Leases.

      # A replica without a Lease may be cut off from the hub, so its count is not believed.
      - alert: SkeinClustersUnowned
        expr: |
          max by (namespace, job, watcher) (skein_shard_clusters{ownership="none"} and ignoring (ownership) skein_shard_lease_held == 1) > 0
          or max by (namespace, job, watcher) (skein_shard_lease_held) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No replica of {{ $labels.job }} serves some or all clusters. Check the replicas' logs and their Leases.

      - alert: SkeinHandoverStuck
        expr: skein_shard_clusters{ownership="draining"} > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Replica {{ $labels.instance }} cannot hand clusters over ({{ $value }}), as hooks do not return. Dump the goroutines, then restart it.
