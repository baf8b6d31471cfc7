# What the controller needs on each member. It patches Services to set its finalizer.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: service-export
rules:
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, patch]
