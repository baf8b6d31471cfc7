changelog:
  - type: NEW_FEATURE
    description: >-
      skein hub, cluster list and watch take clusters from kubeconfig files, with --cluster-kubeconfig, and from ClusterProfiles, with
      --clusterprofile-provider-file. The chart has values for both, and for their plugins. A provider's cluster that is not found after a start
      is Missing, and keeps its KubernetesCluster, copies and documents. Upgrade the CRDs for a KubernetesCluster's status.source.
    issueLink: https://github.com/skein/skein/issues/18
  - type: NEW_FEATURE
    description: skein watch --all-contexts follows every context of your kubeconfig, with no hub.
    issueLink: https://github.com/skein/skein/issues/18
  - type: NEW_FEATURE
    description: input.Snapshot.ClusterLabels gives a cluster's labels as of the snapshot.
    issueLink: https://github.com/skein/skein/issues/18
  - type: FIX
    description: >-
      A change of a cluster's label that no policy or ResourceRegistry uses no longer has every template decided, or every registry planned, again.
      After a restart with a wrong --cluster-namespace, Placements no longer say that their clusters have left.
    issueLink: https://github.com/skein/skein/issues/18
