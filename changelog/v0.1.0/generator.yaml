changelog:
  - type: NEW_FEATURE
    description: Generate typed controllers, clients, sets, snapshots, deep copies and CRDs from Go types, protobuf specs included (skein gen, codegen).
    issueLink: https://github.com/skein/skein/issues/3
  - type: NEW_FEATURE
    description: Use generated code for Kubernetes' common kinds and for CustomResourceDefinition (contrib/k8s).
    issueLink: https://github.com/skein/skein/issues/3
  - type: NEW_FEATURE
    description: Take input snapshots of a fleet, reconcile them in one serial run, and apply and prune outputs (contrib/input, contrib/output, contrib/debug).
    issueLink: https://github.com/skein/skein/issues/3
  - type: NEW_FEATURE
    description: Hold objects in sets keyed by cluster, refer to them, and upsert them (contrib/sets, contrib/ezkube, contrib/refs, contrib/controllerutils).
    issueLink: https://github.com/skein/skein/issues/3
  - type: NEW_FEATURE
    description: Get a client for each cluster, and take an error apart by cluster (multicluster.NewClient, multicluster.ErrorsByCluster).
    issueLink: https://github.com/skein/skein/issues/3
