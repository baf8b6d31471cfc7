changelog:
  - type: NEW_FEATURE
    description: >-
      skein plan --live lists each copy that an edit would create, update, move, hold, delete or release, to the end of each move.
      The list is on standard error, or under the key changes of -o json and -o yaml.
    issueLink: https://github.com/skein/skein/issues/20
  - type: FIX
    description: >-
      skein plan and the data source skein_plan fill in the API server's defaults of Pod specs, workloads, Services and Secrets before they
      run an override, as the hub does, and print such objects with them. In another kind, a path that does not exist is a warning.
      Other kinds of Karmada's, such as ClusterTaintPolicy, are left out with a warning. Misspelt names come with the nearest ones, and
      overriders that changed nothing share one line.
    issueLink: https://github.com/skein/skein/issues/20
  - type: FIX
    description: >-
      If the overrides leave a field with the wrong type, skein plan fails, and on the hub the copy is OverrideFailed. Such a copy used to
      pass the plan and be refused by the member.
    issueLink: https://github.com/skein/skein/issues/20
  - type: FIX
    description: >-
      A Lazy policy orders its changes and a template's edits by the times that the API server has recorded, and no longer by resource
      versions, which have no order between resources. That also holds for edits made while the controller was stopped. A template
      that is made in the same second as the policy counts as the newer.
    issueLink: https://github.com/skein/skein/issues/20
