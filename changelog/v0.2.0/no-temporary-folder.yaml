changelog:
  - type: FIX
    description: >-
      The image and the chart no longer have the folder /tmp/kubebuilder-envtest, which the command does not need any more.
      The chart thus needs an image of this version or later.
    issueLink: https://github.com/skein/skein/issues/16
