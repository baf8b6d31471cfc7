changelog:
  - type: NEW_FEATURE
    description: >-
      A Helm chart runs skein hub, skein sync and skein projection serve, with roles that follow from its values.
      There is a Dockerfile, and release archives of the command and the Terraform provider.
    issueLink: https://github.com/skein/skein/issues/9
  - type: NEW_FEATURE
    description: skein version prints the version, and skein hub --search-advertise-address publishes a Pod's IPv4 or IPv6 address.
    issueLink: https://github.com/skein/skein/issues/9
