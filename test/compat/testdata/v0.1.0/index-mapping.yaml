dynamic: "false"
properties:
  apiVersion:
    type: text
  cluster:
    type: keyword
  group:
    type: keyword
  kind:
    type: text
  labels:
    ignore_above: 512
    type: keyword
  metadata:
    properties:
      annotations:
        enabled: false
        type: object
      creationTimestamp:
        type: text
      deletionTimestamp:
        type: text
      labels:
        enabled: false
        type: object
      name:
        fields:
          keyword:
            ignore_above: 256
            type: keyword
        type: text
      namespace:
        fields:
          keyword:
            ignore_above: 256
            type: keyword
        type: text
      ownerReferences:
        type: text
      resourceVersion:
        fields:
          keyword:
            ignore_above: 256
            type: keyword
        type: text
  skein:
    properties:
      id:
        index: false
        type: keyword
      namespace:
        index: false
        type: keyword
      owner:
        type: keyword
      revision:
        index: false
        type: keyword
  spec:
    enabled: false
    type: object
  status:
    enabled: false
    type: object
  text:
    norms: false
    type: text
