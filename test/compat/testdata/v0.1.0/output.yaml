apiVersion: v1
data:
  host: till.shop
kind: ConfigMap
metadata:
  annotations:
    skein.dev/applied-fields: 8214f69f4fd38471d72b6c7d6ca4a739
  creationTimestamp: "2026-12-29T04:48:27Z"
  labels:
    example.com/owner: routes
    skein.dev/output-cluster: east
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:host: {}
      f:metadata:
        f:annotations:
          f:skein.dev/applied-fields: {}
        f:labels:
          f:example.com/owner: {}
          f:skein.dev/output-cluster: {}
    manager: skein
    operation: Apply
    time: "2026-12-29T04:48:27Z"
  name: route
  namespace: default
  resourceVersion: "649"
  uid: a6c26a0c-ee33-4ad5-a06d-ba19700b6eac
