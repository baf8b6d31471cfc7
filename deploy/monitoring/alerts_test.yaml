# Run by ci/check-monitoring. Each test lists all that fires, so the series that its comments excuse must stay silent.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a cluster is down, across a handover
    interval: 1m
    input_series:
      - series: skein_cluster_state{job="j", instance="a", watcher="w", cluster="east", state="Disconnected", reason="Unreachable"}
        values: 1x5 stale
      - series: skein_cluster_state{job="j", instance="b", watcher="w", cluster="east", state="Disconnected", reason="Unreachable"}
        values: _x6 1x8 stale
      - series: skein_cluster_state{job="j", instance="a", watcher="w", cluster="west", state="Invalid", reason="MissingKey"}
        values: 1x14 stale
      # Another installation's east, a cluster that works in part, and a short outage.
      - series: skein_cluster_state{namespace="other", job="j", instance="a", watcher="w", cluster="east", state="Ready", reason="Connected"}
        values: 1x30
      - series: skein_cluster_state{job="j", instance="a", watcher="w", cluster="north", state="Degraded", reason="Forbidden"}
        values: 1x30
      - series: skein_cluster_state{job="j", instance="a", watcher="w", cluster="south", state="Disconnected", reason="Unreachable"}
        values: 1x8 stale
    alert_rule_test:
      - {eval_time: 9m, alertname: SkeinClusterDown, exp_alerts: []}
      - eval_time: 10m
        alertname: SkeinClusterDown
        exp_alerts:
          - exp_labels: {job: j, watcher: w, cluster: east, reason: Unreachable, severity: warning}
            exp_annotations:
              summary: Cluster east is down (Unreachable). Check its API server and the network to it.
          - exp_labels: {job: j, watcher: w, cluster: west, reason: MissingKey, severity: warning}
            exp_annotations:
              summary: Cluster west is down (MissingKey). Replace the kubeconfig in its Secret.
      - {eval_time: 15m, alertname: SkeinClusterDown, exp_alerts: []}

  - name: a degraded cluster gets the remedy for its reason
    interval: 1m
    input_series:
      - series: skein_cluster_state{job="j", instance="a", watcher="w", cluster="east", state="Degraded", reason="Forbidden"}
        values: 1x30
      - series: skein_cluster_state{job="j", instance="a", watcher="w", cluster="west", state="Degraded", reason="KindNotServed"}
        values: 1x30
      - series: skein_cluster_state{job="j", instance="a", watcher="w", cluster="north", state="Degraded", reason="CredentialsExpiring"}
        values: 1x30
      - series: skein_cluster_state{job="j", instance="a", watcher="w", cluster="south", state="Degraded", reason="SetupFailed"}
        values: 1x30
      # Other states.
      - series: skein_cluster_state{job="j", instance="a", watcher="w", cluster="well", state="Ready", reason="Connected"}
        values: 1x30
      - series: skein_cluster_state{job="j", instance="a", watcher="w", cluster="away", state="Disconnected", reason="Unreachable"}
        values: 1x30
    alert_rule_test:
      - {eval_time: 14m, alertname: SkeinClusterDegraded, exp_alerts: []}
      - eval_time: 15m
        alertname: SkeinClusterDegraded
        exp_alerts:
          - exp_labels: {job: j, watcher: w, cluster: east, reason: Forbidden, severity: warning}
            exp_annotations:
              summary: Cluster east is degraded (Forbidden). Grant its credentials the missing permission.
          - exp_labels: {job: j, watcher: w, cluster: west, reason: KindNotServed, severity: warning}
            exp_annotations:
              summary: Cluster west is degraded (KindNotServed). Install the missing CRD there.
          - exp_labels: {job: j, watcher: w, cluster: north, reason: CredentialsExpiring, severity: warning}
            exp_annotations:
              summary: Cluster north is degraded (CredentialsExpiring). Renew the credentials in its Secret.
          - exp_labels: {job: j, watcher: w, cluster: south, reason: SetupFailed, severity: warning}
            exp_annotations:
              summary: Cluster south is degraded (SetupFailed). Fix what the Events on its Secret report.

  - name: rejected Secrets count once, however many replicas see them
    interval: 1m
    input_series:
      - series: skein_secrets_rejected{job="j", instance="a", watcher="w"}
        values: 2x15 0
      - series: skein_secrets_rejected{job="j", instance="b", watcher="w"}
        values: 2x15 0
      # Another installation.
      - series: skein_secrets_rejected{namespace="other", job="j", instance="a", watcher="w"}
        values: 0x16
    alert_rule_test:
      - {eval_time: 14m, alertname: SkeinSecretRejected, exp_alerts: []}
      - eval_time: 15m
        alertname: SkeinSecretRejected
        exp_alerts:
          - exp_labels: {job: j, watcher: w, severity: warning}
            exp_annotations:
              summary: Cluster Secrets have unusable or conflicting names (2). Annotate them with skein.dev/cluster-name.
      - {eval_time: 16m, alertname: SkeinSecretRejected, exp_alerts: []}

  - name: most runs end in errors or panics
    interval: 1m
    input_series:
      - series: skein_loop_runs_total{job="j", instance="a", watcher="w", cluster="east", loop="pods", result="success"}
        values: 0+4x30
      - series: skein_loop_runs_total{job="j", instance="a", watcher="w", cluster="east", loop="pods", result="error"}
        values: 0+3x30
      - series: skein_loop_runs_total{job="j", instance="a", watcher="w", cluster="east", loop="pods", result="panic"}
        values: 0+3x30
      - series: skein_cluster_state{namespace="other", job="j", instance="a", watcher="w", cluster="east", state="Disconnected", reason="Unreachable"}
        values: 1x30
      # A minority of failures, failures of the past, and an outage.
      - series: skein_loop_runs_total{job="j", instance="a", watcher="w", cluster="west", loop="pods", result="success"}
        values: 0+6x30
      - series: skein_loop_runs_total{job="j", instance="a", watcher="w", cluster="west", loop="pods", result="error"}
        values: 0+4x30
      - series: skein_loop_runs_total{job="j", instance="a", watcher="w", cluster="north", loop="pods", result="error"}
        values: 50x30
      - series: skein_loop_runs_total{job="j", instance="a", watcher="w", cluster="south", loop="pods", result="error"}
        values: 0+9x30
      - series: skein_cluster_state{job="j", instance="a", watcher="w", cluster="south", state="Disconnected", reason="Unreachable"}
        values: 1x30
    alert_rule_test:
      - {eval_time: 15m, alertname: SkeinLoopFailing, exp_alerts: []}
      - eval_time: 16m
        alertname: SkeinLoopFailing
        exp_alerts:
          - exp_labels: {job: j, watcher: w, cluster: east, loop: pods, severity: warning}
            exp_annotations:
              summary: Most runs of loop pods fail on cluster east. Fix the error that it logs.

  - name: a hook runs and none finishes
    interval: 1m
    input_series:
      - series: skein_loop_running{job="j", instance="a", watcher="w", cluster="east", loop="pods"}
        values: 1x12 0
      - series: skein_loop_runs_total{job="j", instance="a", watcher="w", cluster="east", loop="pods", result="success"}
        values: 7x12 8
      - series: skein_loop_runs_total{namespace="other", job="j", instance="a", watcher="w", cluster="east", loop="pods", result="success"}
        values: 0+1x13
      # A busy loop, one that is busy failing, and an idle one.
      - series: skein_loop_running{job="j", instance="a", watcher="w", cluster="west", loop="pods"}
        values: 1x13
      - series: skein_loop_runs_total{job="j", instance="a", watcher="w", cluster="west", loop="pods", result="success"}
        values: 0+1x13
      - series: skein_loop_running{job="j", instance="a", watcher="w", cluster="north", loop="pods"}
        values: 1x13
      - series: skein_loop_runs_total{job="j", instance="a", watcher="w", cluster="north", loop="pods", result="success"}
        values: 0x13
      - series: skein_loop_runs_total{job="j", instance="a", watcher="w", cluster="north", loop="pods", result="error"}
        values: 0+1x13
      - series: skein_loop_running{job="j", instance="a", watcher="w", cluster="south", loop="pods"}
        values: 0x13
      - series: skein_loop_runs_total{job="j", instance="a", watcher="w", cluster="south", loop="pods", result="success"}
        values: 7x13
    alert_rule_test:
      - {eval_time: 9m, alertname: SkeinHookStuck, exp_alerts: []}
      - eval_time: 12m
        alertname: SkeinHookStuck
        exp_alerts:
          - exp_labels: {job: j, watcher: w, cluster: east, loop: pods, severity: warning}
            exp_annotations:
              summary: A hook of loop pods does not return on cluster east. Dump the goroutines, then restart the replica.
      - {eval_time: 13m, alertname: SkeinHookStuck, exp_alerts: []}

  - name: a long queue does not shrink
    interval: 1m
    input_series:
      - series: skein_loop_queue_depth{job="j", instance="a", watcher="w", cluster="east", loop="pods"}
        values: 200+10x30
      - series: skein_loop_runs_total{job="j", instance="a", watcher="w", cluster="east", loop="pods", result="success"}
        values: 0+60x30
      # A first sync, a short queue, and a stuck hook.
      - series: skein_loop_queue_depth{job="j", instance="a", watcher="w", cluster="west", loop="pods"}
        values: 9000-60x30
      - series: skein_loop_runs_total{job="j", instance="a", watcher="w", cluster="west", loop="pods", result="success"}
        values: 0+60x30
      - series: skein_loop_queue_depth{job="j", instance="a", watcher="w", cluster="north", loop="pods"}
        values: 50+1x30
      - series: skein_loop_runs_total{job="j", instance="a", watcher="w", cluster="north", loop="pods", result="success"}
        values: 0+60x30
      - series: skein_loop_queue_depth{job="j", instance="a", watcher="w", cluster="south", loop="pods"}
        values: 200+10x30
      - series: skein_loop_runs_total{job="j", instance="a", watcher="w", cluster="south", loop="pods", result="success"}
        values: 7x30
    alert_rule_test:
      - {eval_time: 15m, alertname: SkeinLoopBehind, exp_alerts: []}
      - eval_time: 16m
        alertname: SkeinLoopBehind
        exp_alerts:
          - exp_labels: {job: j, watcher: w, cluster: east, loop: pods, severity: warning}
            exp_annotations:
              summary: Loop pods does not keep up with cluster east. Raise its Workers or QPS.

  - name: every replica of one installation is gone
    interval: 1m
    input_series:
      - series: skein_hub_watch_up{job="j", instance="a", watcher="w"}
        values: 1x2 stale _x86 1
      # Another installation replaces its replica.
      - series: skein_hub_watch_up{namespace="other", job="j", instance="a", watcher="w"}
        values: 1x2 stale
      - series: skein_hub_watch_up{namespace="other", job="j", instance="b", watcher="w"}
        values: _x4 1x90
    alert_rule_test:
      - {eval_time: 7m, alertname: SkeinAbsent, exp_alerts: []}
      - eval_time: 89m
        alertname: SkeinAbsent
        exp_alerts:
          - exp_labels: {job: j, watcher: w, severity: critical}
            exp_annotations:
              summary: No replica of j reports watcher w. Check its Pods and their scraping.
      - {eval_time: 90m, alertname: SkeinAbsent, exp_alerts: []}

  - name: one replica does not see the hub
    interval: 1m
    input_series:
      - series: skein_hub_watch_up{job="j", instance="a", watcher="w"}
        values: 0x5 1
      # One that does, and one that had a short outage.
      - series: skein_hub_watch_up{job="j", instance="b", watcher="w"}
        values: 1x6
      - series: skein_hub_watch_up{job="j", instance="c", watcher="w"}
        values: 1 0 0 1x3
    alert_rule_test:
      - {eval_time: 4m, alertname: SkeinHubWatchDown, exp_alerts: []}
      - eval_time: 5m
        alertname: SkeinHubWatchDown
        exp_alerts:
          - exp_labels: {job: j, watcher: w, instance: a, severity: critical}
            exp_annotations:
              summary: Replica a does not see the hub's Secrets. Check the hub and the permission to list and watch them.
      - {eval_time: 6m, alertname: SkeinHubWatchDown, exp_alerts: []}

  - name: a replica has no Lease
    interval: 1m
    input_series:
      - series: skein_shard_lease_held{job="j", instance="a", watcher="w"}
        values: 0x5 1
      # One that missed a renewal.
      - series: skein_shard_lease_held{job="j", instance="b", watcher="w"}
        values: 1 0 0 1x3
    alert_rule_test:
      - {eval_time: 4m, alertname: SkeinLeaseLost, exp_alerts: []}
      - eval_time: 5m
        alertname: SkeinLeaseLost
        exp_alerts:
          - exp_labels: {job: j, watcher: w, instance: a, severity: warning}
            exp_annotations:
              summary: Replica a has no valid Lease and serves no cluster. Check the hub and the permissions on Leases.
      - {eval_time: 6m, alertname: SkeinLeaseLost, exp_alerts: []}

  - name: some clusters have no owner, or no replica has a Lease
    interval: 1m
    input_series:
      - series: skein_shard_clusters{job="j", instance="a", watcher="w", ownership="none"}
        values: 3x5 0
      - series: skein_shard_lease_held{job="j", instance="a", watcher="w"}
        values: 1x6
      - series: skein_shard_lease_held{namespace="leaseless", job="j", instance="b", watcher="w"}
        values: 0x5 1
      # Only a replica that is cut off thinks so.
      - series: skein_shard_clusters{namespace="other", job="j", instance="c", watcher="w", ownership="none"}
        values: 9x6
      - series: skein_shard_lease_held{namespace="other", job="j", instance="c", watcher="w"}
        values: 0x6
      - series: skein_shard_clusters{namespace="other", job="j", instance="d", watcher="w", ownership="none"}
        values: 0x6
      - series: skein_shard_clusters{namespace="other", job="j", instance="d", watcher="w", ownership="own"}
        values: 9x6
      - series: skein_shard_lease_held{namespace="other", job="j", instance="d", watcher="w"}
        values: 1x6
    alert_rule_test:
      - {eval_time: 4m, alertname: SkeinClustersUnowned, exp_alerts: []}
      - eval_time: 5m
        alertname: SkeinClustersUnowned
        exp_alerts:
          - exp_labels: {job: j, watcher: w, severity: critical}
            exp_annotations:
              summary: No replica of j serves some or all clusters. Check the replicas' logs and their Leases.
          - exp_labels: {job: j, watcher: w, namespace: leaseless, severity: critical}
            exp_annotations:
              summary: No replica of j serves some or all clusters. Check the replicas' logs and their Leases.
      - {eval_time: 6m, alertname: SkeinClustersUnowned, exp_alerts: []}

  - name: a handover does not end
    interval: 1m
    input_series:
      - series: skein_shard_clusters{job="j", instance="a", watcher="w", ownership="draining"}
        values: 2x5 0
      # One that ends.
      - series: skein_shard_clusters{job="j", instance="b", watcher="w", ownership="draining"}
        values: 2 0x5
      - series: skein_shard_clusters{job="j", instance="b", watcher="w", ownership="own"}
        values: 9x6
    alert_rule_test:
      - {eval_time: 4m, alertname: SkeinHandoverStuck, exp_alerts: []}
      - eval_time: 5m
        alertname: SkeinHandoverStuck
        exp_alerts:
          - exp_labels: {job: j, watcher: w, instance: a, ownership: draining, severity: critical}
            exp_annotations:
              summary: Replica a cannot hand clusters over (2), as hooks do not return. Dump the goroutines, then restart it.
      - {eval_time: 6m, alertname: SkeinHandoverStuck, exp_alerts: []}
