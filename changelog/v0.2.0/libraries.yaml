changelog:
  - type: BREAKING_CHANGE
    description: >-
      SyncStatuses, controllerutils.UpdateStatus and Upsert, and the generated clients' UpdateKStatus and UpsertK keep the fields that the Go type
      lacks. They read the object from the server before they write, and UpdateKStatus no longer sends labels or annotations. To upgrade: grant get or
      list on the kind where a program has neither, and use a client's plain Update to erase unknown fields.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      A member's client puts back what a cache transform has removed when it updates or merge-patches a cached object, and calls the transform to find
      out what that is. To upgrade: where a program means to remove such a field from the server, name the field in a patch.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      Watcher.Client, a member manager's client and any client made from its GetConfig leave the annotation skein.dev/cluster out of what they write,
      also in Apply and in JSON merge patches. To upgrade: use another annotation if you stored that one on purpose.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      While a watcher has never seen a Secret that names a cluster, or has one with no usable name, its snapshots have "*" among their UnreadClusters,
      and outputs from before the start are not pruned. An output for a cluster that is not registered holds the objects of its name on the others. To
      upgrade: remove the last cluster while the program runs, or delete its outputs by their owner labels.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      A misspelt namespace among a watcher's Namespaces, in a cache scope or in a Secret's list no longer has outputs pruned. While it is not found,
      snapshots have "*" or "cluster/namespace" among their UnreadClusters. Outputs whose inputs are deleted while the program runs still go at once.
      To upgrade: take out namespaces that exist nowhere. An account that lists in all namespaces but cannot get them counts an empty one as not found.
    issueLink: https://github.com/skein/skein/issues/15
  - type: FIX
    description: >-
      contrib/output no longer takes over an object that someone makes between its check and its apply. The error is ErrNotOwned.
    issueLink: https://github.com/skein/skein/issues/15
  - type: FIX
    description: >-
      Generated CRDs keep a protobuf field in both spellings, such as colorName and color_name, and take an enum's number. Run skein gen and apply the
      CRDs.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      When a broker or a member comes back empty or restored, the syncer keeps the copies of the missing objects for 10 minutes, and updates them in
      place if they return. So the last object of a broker, if it is deleted while a member cannot watch, goes that much later there. To upgrade:
      nothing, or set SyncerConfig.GracePeriod.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      A named syncer, such as skein sync, keeps and reports the copies that a new configuration leaves out while one of the kind's namespaces and
      selectors selects nothing. An export that is written again after its clean-up is reported as a shared cluster ID, and not deleted again. To
      upgrade: delete the copies by hand if you mean to select nothing.
    issueLink: https://github.com/skein/skein/issues/15
  - type: FIX
    description: >-
      After a broker was refilled or restored, an import whose cluster had set an immutable field, such as a bound PersistentVolumeClaim, was deleted
      and made again. It now stays.
    issueLink: https://github.com/skein/skein/issues/15
