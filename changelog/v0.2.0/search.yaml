changelog:
  - type: BREAKING_CHANGE
    description: >-
      An edit of a ResourceRegistry that is invalid, or that replaces a cluster, a kind or a namespace by one that is not found, drops
      nothing from the cache or the index. Ready and an Event name the field. Upgrade the CRDs for status.lastValid, and let the hub
      create and patch events.events.k8s.io, as the chart does. To force such an edit, add the new names first and remove the old ones next.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      A hub that has found no cluster purges no documents, and a new or restored ResourceRegistry leaves those that it does not select for
      15 minutes. To empty an index at once, delete its registries.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      Indexing stops while the Secret of an OpenSearch backend is missing. Before you upgrade, restore the Secret of any registry whose
      reason is SecretMissing.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      A ResourceRegistry selects clusters by their Secrets' labels too, so NotIn keeps a cluster out from the moment that it joins. Before
      you upgrade, check that no label of a cluster Secret changes what a labelSelector matches; a KubernetesCluster's label wins.
    issueLink: https://github.com/skein/skein/issues/15
  - type: FIX
    description: >-
      A ResourceRegistry is Ready only once the search API has published its address, so a search can follow kubectl wait. If the hub
      cannot write the ConfigMap skein-search, the reason is NotPublished.
    issueLink: https://github.com/skein/skein/issues/20
