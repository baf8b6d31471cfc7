changelog:
  - type: NEW_FEATURE
    description: >-
      An output can have its status written (output.OutputOpts.WriteStatus), and be recreated when an immutable field changes (output.OutputOpts.Recreate).
      An owner reference with no UID names another output. With output.OutputOpts.Results, the report has each object's result.
    issueLink: https://github.com/skein/skein/issues/19
  - type: NEW_FEATURE
    description: >-
      output.AddTo adds objects for a cluster whatever their annotations say. ezkube.DerivedName makes one valid name of several parts.
    issueLink: https://github.com/skein/skein/issues/19
  - type: BREAKING_CHANGE
    description: >-
      For output.Snapshot.ApplyMultiCluster and ApplyLocalCluster, an output whose namespace is missing or terminating, or whose name a finalizer holds, is no longer an error.
      It is written in the background when it can be. A local applier outside input.Reconcile still returns the error.
      To upgrade: a reconciler needs no change. In a program or a test that applies once, check output.Counts.Waiting.
    issueLink: https://github.com/skein/skein/issues/19
  - type: BREAKING_CHANGE
    description: >-
      output.Builder keeps the cluster that an object was added for. An assignment to its Annotations after that sent it to the hub, or to another object's cluster.
      An object that has come to name another cluster is now an error of the build. To upgrade: call ezkube.SetClusterName before you add the object, or use output.AddTo.
    issueLink: https://github.com/skein/skein/issues/19
  - type: FIX
    description: >-
      An output is not pruned while it still owns one that is held, or whose write has failed. The garbage collector deleted that one too.
    issueLink: https://github.com/skein/skein/issues/19
  - type: FIX
    description: >-
      The error for an output that names no cluster names the object, and goes to ErrorHandler.HandleWriteError. It holds the pruning of its own name only, unless no output of its kind names a cluster.
    issueLink: https://github.com/skein/skein/issues/19
