# For each member. The role spans all namespaces, because an import lands in the one that it came from.
apiVersion: v1
kind: Namespace
metadata: {name: endpoint-slices}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: syncer, namespace: endpoint-slices}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: endpoint-slices}
rules:
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: endpoint-slices}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: endpoint-slices}
subjects:
  - {kind: ServiceAccount, name: syncer, namespace: endpoint-slices}
