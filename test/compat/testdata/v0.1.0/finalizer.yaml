apiVersion: v1
data:
  count: "3"
  local: here
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-29T04:48:27Z"
  finalizers:
  - example.com/cleanup
  labels:
    share: "true"
    team: tills
  name: lock
  namespace: guarded
  resourceVersion: "646"
  uid: 13f15f06-6a66-4883-859e-a2fb9cf71acc
