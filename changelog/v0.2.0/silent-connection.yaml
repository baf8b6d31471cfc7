changelog:
  - type: FIX
    description: >-
      When a member's network connection goes silent and a new one works, the requests that wait on the old one fail at once and are retried.
      A list or a watch waited for up to 90 s while the cluster was Ready.
    issueLink: https://github.com/skein/skein/issues/16
