changelog:
  - type: NEW_FEATURE
    description: >-
      skein projection serve, and pkg/projection, serve the rows of PostgreSQL, MySQL and SQLite as Kubernetes
      resources, from kube-crisp's CustomResourceProjections. skein projection validate checks those offline.
    issueLink: https://github.com/skein/skein/issues/8
