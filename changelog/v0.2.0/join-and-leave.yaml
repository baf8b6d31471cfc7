changelog:
  - type: NEW_FEATURE
    description: >-
      skein cluster join --token-lifetime stores a short token, which skein hub renews. A failed renewal makes the cluster Degraded, with the reason RenewalFailed.
      A cluster whose token has expired shows the command that joins it again. For this the chart lets the hub patch Secrets in the cluster namespace;
      hub.tokenRenewal limits that to named clusters, or turns it off.
    issueLink: https://github.com/skein/skein/issues/18
  - type: NEW_FEATURE
    description: >-
      skein cluster join -f gives the account the rules of the ClusterRoles and Roles in a file, such as kubebuilder's config/rbac/role.yaml.
    issueLink: https://github.com/skein/skein/issues/18
  - type: NEW_FEATURE
    description: >-
      skein cluster leave waits up to --timeout for ClusterLeaving hooks before it deletes the account, and names those that have not finished. --skip-hooks goes on without them.
    issueLink: https://github.com/skein/skein/issues/18
  - type: FIX
    description: >-
      skein cluster join refuses a Secret that is being deleted, where it reported success and the cluster then went with the Secret.
      skein cluster leave names the finalizers that keep a Secret.
    issueLink: https://github.com/skein/skein/issues/18
