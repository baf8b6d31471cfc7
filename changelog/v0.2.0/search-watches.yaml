changelog:
  - type: FIX
    description: >-
      A search watch that is forbidden or failing makes its cluster Degraded, besides showing in the ResourceRegistry. A kind that the member
      does not serve does not. Where one of the namespaces in a cluster's Secret is forbidden, the others are indexed, and its own documents stay.
    issueLink: https://github.com/skein/skein/issues/16
