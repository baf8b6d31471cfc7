changelog:
  - type: NEW_FEATURE
    description: Options.Sharding shares the clusters among replicas, through Leases and rendezvous hashing.
    issueLink: https://github.com/skein/skein/issues/4
  - type: NEW_FEATURE
    description: Kubernetes' own kinds are cached as protobuf, unless CacheOptions.KeepDecoded is set, and a cluster's discovery loads only the kinds in use.
    issueLink: https://github.com/skein/skein/issues/4
  - type: NEW_FEATURE
    description: A liveness check, series for hooks, caches, the hub and shards, a Grafana dashboard and alert rules.
    issueLink: https://github.com/skein/skein/issues/4
  - type: NEW_FEATURE
    description: fleettest can restart an API server and compact etcd.
    issueLink: https://github.com/skein/skein/issues/4
