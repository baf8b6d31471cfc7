changelog:
  - type: NEW_FEATURE
    description: >-
      multicluster.Options.Providers takes clusters from any multicluster.Provider, beside the Secrets or in their place, with the same guarantees.
      A name that two sources give goes to the Secrets and then to the earlier provider, and the other shows in Status.Rejected.
      ClusterStatus.Source and Rejection.Source say where a cluster comes from.
    issueLink: https://github.com/skein/skein/issues/18
  - type: NEW_FEATURE
    description: >-
      multicluster.NewStandalone makes a watcher on providers alone, with no hub and no manager. Watcher.Start runs it.
    issueLink: https://github.com/skein/skein/issues/18
  - type: NEW_FEATURE
    description: >-
      multicluster.Options.Configure edits each cluster's rest.Config, for a tunnel, a token source or tracing.
      Options.Client sets the members' uncached kinds, field owner, field validation and dry runs, and can have unstructured objects cached.
    issueLink: https://github.com/skein/skein/issues/18
  - type: NEW_FEATURE
    description: >-
      With multicluster.Options.FollowKubernetesClusters, the labels of a cluster's KubernetesCluster overlay its own, live.
    issueLink: https://github.com/skein/skein/issues/18
  - type: FIX
    description: >-
      A snapshot's reconciler runs again when the last Secret with an unusable name is deleted, so outputs that were held for it are pruned without another event.
    issueLink: https://github.com/skein/skein/issues/18
