changelog:
  - type: NEW_FEATURE
    description: docs/moving-in.md moves a kubebuilder project and a multicluster-runtime program to skein.
    issueLink: https://github.com/skein/skein/issues/18
