changelog:
  - type: FIX
    description: >-
      A restore of the hub's etcd under a running policy controller no longer removes the copies that were made since the backup.
      skein hub also notices a silent watch on the hub, and goes on past a policy or a Placement that does not decode.
    issueLink: https://github.com/skein/skein/issues/16
  - type: FIX
    description: >-
      The policy controller's work is counted in the series of three loops, placements, policies and namespaces.
      A query for the runs of a loop such as policies/PropagationPolicy should ask for policies.
    issueLink: https://github.com/skein/skein/issues/16
