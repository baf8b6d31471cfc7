changelog:
  - type: NEW_FEATURE
    description: >-
      fleettest can back up and restore a cluster, slow its link and silence its watches, with Cluster.Backup, Restore, Slow and Silence.
      Options.HTTP1 makes members speak only HTTP/1.1.
    issueLink: https://github.com/skein/skein/issues/16
  - type: NEW_FEATURE
    description: >-
      The servers of fleettest and skein dev up serve streaming lists, as current clusters do. For that, etcd 3.7.0 is built once from its Go module,
      unless KUBEBUILDER_ASSETS is set or Go is not installed. Options.PlainLists, or SKEIN_PLAIN_LISTS=1, makes clients LIST and WATCH.
    issueLink: https://github.com/skein/skein/issues/16
  - type: FIX
    description: >-
      A program that links fleettest, such as the skein command, no longer panics at its start when no temporary folder is writable.
    issueLink: https://github.com/skein/skein/issues/16
