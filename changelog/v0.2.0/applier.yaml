changelog:
  - type: BREAKING_CHANGE
    description: >-
      A hung member no longer delays the other clusters' outputs. output.Snapshot.ApplyMultiCluster returns the new output.ErrPending for a cluster
      that has made no progress for a second, and goes on writing it in the background. To upgrade: a reconciler that returns the error needs no change.
      In a program or a test that applies once, set output.OutputOpts.PendingAfter above Timeout.
    issueLink: https://github.com/skein/skein/issues/16
  - type: FIX
    description: >-
      After a member's etcd is restored, outputs and propagated copies are written again, and outputs are pruned. They stayed old and were reported as applied.
      A Placement that a restore of the hub has taken back is written again too.
    issueLink: https://github.com/skein/skein/issues/16
  - type: FIX
    description: >-
      An output or a template whose container repeats an env name or a port is written as it is. Server-side apply refused it for good.
    issueLink: https://github.com/skein/skein/issues/16
  - type: FIX
    description: >-
      A propagated copy is repaired where a member's edit makes an apply invalid, as a Service's renumbered port does.
    issueLink: https://github.com/skein/skein/issues/16
  - type: FIX
    description: >-
      Repairs of an output that something keeps changing are spaced out after the first five, as those of propagated copies are. One that is put off is an error of the apply.
    issueLink: https://github.com/skein/skein/issues/16
