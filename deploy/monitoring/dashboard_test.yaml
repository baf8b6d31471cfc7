# Run by ci/check-monitoring, which makes dashboard_queries.yaml from the dashboard.
rule_files: [dashboard_queries.yaml]
evaluation_interval: 1m
tests:
  - name: two installations have a cluster east, and two replicas report one of them
    interval: 1m
    input_series:
      - series: skein_hub_watch_up{job="j", instance="a", watcher="w"}
        values: 1x10
      - series: skein_hub_watch_up{job="j", instance="b", watcher="w"}
        values: 1x10
      - series: skein_hub_watch_up{namespace="other", job="j", instance="c", watcher="w"}
        values: 0x10
      - series: skein_secrets_rejected{job="j", instance="a", watcher="w"}
        values: 2x10
      - series: skein_secrets_rejected{job="j", instance="b", watcher="w"}
        values: 2x10
      - series: skein_secrets_rejected{namespace="other", job="j", instance="c", watcher="w"}
        values: 1x10
      - series: skein_cluster_state{job="j", instance="a", watcher="w", cluster="east", state="Disconnected", reason="Unreachable"}
        values: 1x10
      - series: skein_cluster_state_since_timestamp_seconds{job="j", instance="a", watcher="w", cluster="east"}
        values: 60x10
      - series: skein_cluster_state{job="j", instance="b", watcher="w", cluster="east", state="Disconnected", reason="Unreachable"}
        values: 1x10
      - series: skein_cluster_state_since_timestamp_seconds{job="j", instance="b", watcher="w", cluster="east"}
        values: 540x10
      - series: skein_cluster_state{namespace="other", job="j", instance="c", watcher="w", cluster="east", state="Ready", reason="Connected"}
        values: 1x10
      - series: skein_cluster_state_since_timestamp_seconds{namespace="other", job="j", instance="c", watcher="w", cluster="east"}
        values: 0x10
      - series: go_goroutines{job="j", instance="a"}
        values: 50x10
      - series: go_goroutines{job="j", instance="standby"}
        values: 20x10
      - series: go_goroutines{job="unrelated", instance="a"}
        values: 70x10
    promql_expr_test:
      - expr: clusters:A
        eval_time: 10m
        exp_samples:
          - {labels: 'clusters:A', value: 2}
      - expr: down:A
        eval_time: 10m
        exp_samples:
          - {labels: 'down:A', value: 1}
      - expr: degraded:A
        eval_time: 10m
        exp_samples:
          - {labels: 'degraded:A', value: 0}
      - expr: rejected_secrets:A
        eval_time: 10m
        exp_samples:
          - {labels: 'rejected_secrets:A', value: 3}
      - expr: hub_watches_down:A
        eval_time: 10m
        exp_samples:
          - {labels: 'hub_watches_down:A', value: 1}
      - expr: replicas:A
        eval_time: 10m
        exp_samples:
          - {labels: 'replicas:A', value: 3}
      - expr: unhealthy_clusters:A
        eval_time: 10m
        exp_samples:
          - {labels: 'unhealthy_clusters:A{job="j", watcher="w", cluster="east", state="Disconnected", reason="Unreachable"}', value: 540}
      - expr: goroutines:A
        eval_time: 10m
        exp_samples:
          - {labels: 'goroutines:A{job="j", instance="a"}', value: 50}
          - {labels: 'goroutines:A{job="j", instance="standby"}', value: 20}

  - name: every shard counts the whole fleet
    interval: 1m
    input_series:
      - series: skein_shard_lease_held{job="j", instance="a", watcher="w"}
        values: 1x10
      - series: skein_shard_lease_held{job="j", instance="b", watcher="w"}
        values: 1x10
      - series: skein_shard_lease_held{job="j", instance="cut-off", watcher="w"}
        values: 0x10
      - series: skein_shard_clusters{job="j", instance="a", watcher="w", ownership="none"}
        values: 2x10
      - series: skein_shard_clusters{job="j", instance="b", watcher="w", ownership="none"}
        values: 2x10
      - series: skein_shard_clusters{job="j", instance="cut-off", watcher="w", ownership="none"}
        values: 9x10
    promql_expr_test:
      - expr: clusters_not_served:A
        eval_time: 10m
        exp_samples:
          - {labels: 'clusters_not_served:A{job="j", watcher="w"}', value: 2}

  - name: loops in trouble are singled out
    interval: 1m
    input_series:
      - series: skein_loop_running{job="j", instance="a", watcher="w", cluster="east", loop="pods"}
        values: 1x10
      - series: skein_loop_runs_total{job="j", instance="a", watcher="w", cluster="east", loop="pods", result="success"}
        values: 7x10
      - series: skein_loop_queue_depth{job="j", instance="a", watcher="w", cluster="east", loop="pods"}
        values: 30x10
      - series: skein_loop_synced{job="j", instance="a", watcher="w", cluster="east", loop="pods"}
        values: 1x10
      - series: skein_loop_running{job="j", instance="a", watcher="w", cluster="west", loop="pods"}
        values: 1x10
      - series: skein_loop_runs_total{job="j", instance="a", watcher="w", cluster="west", loop="pods", result="error"}
        values: 0+60x10
      - series: skein_loop_queue_depth{job="j", instance="a", watcher="w", cluster="west", loop="pods"}
        values: 0x10
      - series: skein_loop_synced{job="j", instance="a", watcher="w", cluster="west", loop="pods"}
        values: 0x10
    promql_expr_test:
      - expr: stuck_hooks:A
        eval_time: 10m
        exp_samples:
          - {labels: 'stuck_hooks:A{job="j", watcher="w", cluster="east", loop="pods"}', value: 1}
      - expr: longest_queues:A
        eval_time: 10m
        exp_samples:
          - {labels: 'longest_queues:A{job="j", watcher="w", cluster="east", loop="pods"}', value: 30}
      - expr: most_failures:A
        eval_time: 10m
        exp_samples:
          - {labels: 'most_failures:A{job="j", watcher="w", cluster="west", loop="pods"}', value: 1}
      - expr: loops_not_synced:A
        eval_time: 10m
        exp_samples:
          - {labels: 'loops_not_synced:A{job="j", watcher="w", cluster="west"}', value: 1}
