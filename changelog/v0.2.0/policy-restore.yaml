changelog:
  - type: FIX
    description: >-
      A restore of the hub's etcd under a running policy controller no longer removes the copies that were made since the backup.
      skein hub also notices a silent watch on the hub, and goes on past a policy or a Placement that does not decode.
    issueLink: https://github.com/skein/skein/issues/16
