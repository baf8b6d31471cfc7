# For the broker: an account for each member, confined to the EndpointSlices of one namespace.
apiVersion: v1
kind: Namespace
metadata: {name: slice-broker}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: east, namespace: slice-broker}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: west, namespace: slice-broker}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: north, namespace: slice-broker}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: member, namespace: slice-broker}
rules:
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: members, namespace: slice-broker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: member}
subjects:
  - {kind: ServiceAccount, name: east, namespace: slice-broker}
  - {kind: ServiceAccount, name: west, namespace: slice-broker}
  - {kind: ServiceAccount, name: north, namespace: slice-broker}
