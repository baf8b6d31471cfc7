changelog:
  - type: NEW_FEATURE
    description: >-
      skein status lists what is wrong in the fleet, and shows a template or a policy on each cluster. A Placement has each copy's desired and ready replicas,
      the reason why it is not healthy, the rule in force and the dependencies that the hub lacks. Propagation policies have the condition Healthy.
      To find a cause, the hub lists the Pods and Events of a workload that is not ready, where its account may.
      The policy controller renews the Lease skein-policy, where its account may, so that the command can tell when it has stopped.
      Events tell of a missing dependency, and of an autoscaler that skein keeps undoing.
    issueLink: https://github.com/skein/skein/issues/20
  - type: BREAKING_CHANGE
    description: >-
      v1alpha1.PolicyStatus.Applied, a policy's status.applied, no longer counts a template with a copy that is not as it should be, as on a cluster that is
      unreachable or forbids the write. For the earlier count, read status.claimed. Satisfied is False while a copy cannot be reached.
    issueLink: https://github.com/skein/skein/issues/20
  - type: FIX
    description: >-
      A Placement's Healthy is False for a failed Job, and for a Deployment whose rollout is stuck while its old Pods serve. Failover is unchanged.
      A copy on a cluster that is not ready is Unreachable, even while its watch lasts.
    issueLink: https://github.com/skein/skein/issues/20
  - type: FIX
    description: >-
      An override that removes a workload's replicas leaves an existing copy with those that it has. They could fall to 1.
      Under retain-replicas, a write no longer undoes a scaling that the hub has yet to see.
    issueLink: https://github.com/skein/skein/issues/20
  - type: FIX
    description: >-
      Before a member's message is stored in a Placement or a policy, its control characters are replaced, and credentials in URLs, DSNs and settings such as password= are redacted.
    issueLink: https://github.com/skein/skein/issues/20
  - type: FIX
    description: >-
      skein watch gives the nearest names for an unknown kind or cluster, and skein cluster leave for an unknown cluster.
    issueLink: https://github.com/skein/skein/issues/20
  - type: FIX
    description: >-
      A rollout that is paused, partitioned or OnDelete is healthy while all its replicas are available. It could cause a failover.
    issueLink: https://github.com/skein/skein/issues/20
