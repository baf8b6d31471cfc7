changelog:
  - type: NEW_FEATURE
    description: >-
      skein search takes several kinds, as in deploy,cronjob, and all for every kind that is cached. For a misspelt kind or cluster it
      gives the nearest names.
    issueLink: https://github.com/skein/skein/issues/20
  - type: BREAKING_CHANGE
    description: >-
      skein search exits with 3, after it has printed what it found, if a cluster is missing from the answer. A stale cluster still gives 0.
      Have a script that can do with a partial answer accept 3.
    issueLink: https://github.com/skein/skein/issues/20
  - type: BREAKING_CHANGE
    description: >-
      kubectl get on the search API takes --sort-by, and its table has a column CLUSTER between NAME and AGE. Give a script that reads
      the old columns --server-print=false.
    issueLink: https://github.com/skein/skein/issues/20
  - type: FIX
    description: >-
      The manual has the OpenSearch role that the search index needs. It had left out indices:data/write/bulk, which is a cluster permission.
    issueLink: https://github.com/skein/skein/issues/20
  - type: FIX
    description: >-
      A search names, as missing, each cluster from which the kind is cached only at another version.
    issueLink: https://github.com/skein/skein/issues/20
