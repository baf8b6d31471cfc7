changelog:
  - type: FIX
    description: >-
      When a survey of a cluster meets an outage, skein hub repeats it as soon as the cluster is back, and not after --survey-interval.
      A survey no longer lists Pods that have finished.
    issueLink: https://github.com/skein/skein/issues/16
