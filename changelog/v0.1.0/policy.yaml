changelog:
  - type: NEW_FEATURE
    description: >-
      skein hub --controllers policy carries out Karmada's propagation policies, override policies and quotas,
      and keeps a Placement for each template.
    issueLink: https://github.com/skein/skein/issues/6
  - type: NEW_FEATURE
    description: skein plan prints and explains what the policies would give each cluster, from files or from the hub.
    issueLink: https://github.com/skein/skein/issues/6
