changelog:
  - type: NEW_FEATURE
    description: ClusterSelector, in the options of loops and event watchers, selects clusters by their labels and follows them.
    issueLink: https://github.com/skein/skein/issues/18
  - type: NEW_FEATURE
    description: >-
      The hook ClusterLeaving runs when a cluster is removed, before its connection ends. A program that has it
      keeps a finalizer on skein's own Secrets, and needs get and patch on them.
    issueLink: https://github.com/skein/skein/issues/18
  - type: NEW_FEATURE
    description: With the hooks Known and KnownClusters, a loop hears of the objects and clusters that went while it was not running.
    issueLink: https://github.com/skein/skein/issues/18
