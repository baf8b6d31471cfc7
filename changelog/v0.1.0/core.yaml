changelog:
  - type: NEW_FEATURE
    description: Read and write cluster Secrets in the forms of skein, skv2, Istio, Cluster API, Argo CD and multicluster-runtime (pkg/kubeconfig).
    issueLink: https://github.com/skein/skein/issues/2
  - type: NEW_FEATURE
    description: Keep a manager for every cluster, with health probes, credential rotation, cluster handlers and status (pkg/multicluster).
    issueLink: https://github.com/skein/skein/issues/2
  - type: NEW_FEATURE
    description: Run typed reconcile loops and event handlers on one cluster or on a fleet (pkg/reconcile, pkg/events).
    issueLink: https://github.com/skein/skein/issues/2
  - type: NEW_FEATURE
    description: Test against a hub and members on real API servers, with network faults (pkg/fleettest).
    issueLink: https://github.com/skein/skein/issues/2
  - type: NEW_FEATURE
    description: Add the KubernetesCluster kind and the commands dev up, cluster join, cluster list, cluster leave, watch, crds and hub.
    issueLink: https://github.com/skein/skein/issues/2
