packages:
  - package: ./api/v1alpha1
    crds: crds

inputs:
  - out: input
    name: Hub
    from:
      - package: ./api/v1alpha1
  - out: input
    name: Fleet
    from:
      # The outputs are inputs too, so that an edit to one is undone at once.
      - package: k8s.io/api/core/v1
        kinds: [Service, ConfigMap]

outputs:
  - out: output
    from:
      - package: k8s.io/api/core/v1
        kinds: [Service, ConfigMap]
