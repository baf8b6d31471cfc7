changelog:
  - type: FIX
    description: >-
      After the hub is restored from a backup, sharded replicas give each cluster one owner again, where some were served by none.
      A Secret that two conventions select takes its restored content, and a watch that has not noticed a restore confirms no removal.
    issueLink: https://github.com/skein/skein/issues/16
