changelog:
  - type: NEW_FEATURE
    description: >-
      examples/mcs is a controller for the Multi-Cluster Services API, written as a keyed translation. It passes the 17 specs of
      SIG-Multicluster's conformance suite that need no traffic, which is not full conformance. It replaces examples/mesh.
    issueLink: https://github.com/skein/skein/issues/19
