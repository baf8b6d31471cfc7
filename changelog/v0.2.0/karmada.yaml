changelog:
  - type: NEW_FEATURE
    description: >-
      skein hub --adopt-karmada takes over the copies that Karmada has made, with their placement, and restarts no Pod.
      skein convert turns an export of Karmada's API server into manifests for the hub. docs/karmada.md is the guide.
    issueLink: https://github.com/skein/skein/issues/20
  - type: BREAKING_CHANGE
    description: >-
      skein hub stops at its start if the hub has Karmada's own CRDs, karmada-search's APIService, a running karmada-controller-manager, or bindings with Karmada's finalizers.
      It used to run there and write no status. To upgrade, run the commands in its message. On a hub that serves work.karmada.io, its account also needs get on the Lease
      karmada-system/karmada-controller-manager, and list on ResourceBindings and ClusterResourceBindings. The chart grants those.
    issueLink: https://github.com/skein/skein/issues/20
  - type: FIX
    description: >-
      Karmada's finalizer no longer hangs the deletion of a propagation policy. To remove it, the hub's account needs get and patch on those two kinds, which the chart grants with hub.policy.removeKarmadaFinalizers.
      A template whose status Karmada has written gets skein's status.
    issueLink: https://github.com/skein/skein/issues/20
  - type: FIX
    description: >-
      A copy of Karmada's that conflictResolution Overwrite takes over loses the label karmada.io/managed, also if an earlier release took it. It keeps the other fields that the template lacks.
      With the label, Karmada still deleted it when its cluster was unjoined. The label karmada.io/managed on a template is no longer copied.
    issueLink: https://github.com/skein/skein/issues/20
