# The account of `skein projection serve`, with no more than it needs.
apiVersion: v1
kind: Namespace
metadata: {name: kube-crisp}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: kube-crisp-apiserver, namespace: kube-crisp}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kube-crisp-apiserver}
rules:
  - apiGroups: [crisp.kubecrisp.io]
    resources: [customresourceprojections]
    verbs: [get, list, watch]
  - apiGroups: [crisp.kubecrisp.io]
    resources: [customresourceprojections/status]
    verbs: [update, patch]
  # Not needed with --manage-apiservices=false.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get, list, watch, create, update, patch, delete]
  # For schemaFrom.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  # The cluster says who a caller is, and what they may do.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-crisp-apiserver}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-crisp-apiserver}
subjects: [{kind: ServiceAccount, name: kube-crisp-apiserver, namespace: kube-crisp}]
---
# Repeat this Role and its binding in each of --datasource-namespaces.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kube-crisp-datasources, namespace: kube-crisp}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kube-crisp-datasources, namespace: kube-crisp}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-crisp-datasources}
subjects: [{kind: ServiceAccount, name: kube-crisp-apiserver, namespace: kube-crisp}]
---
# A projection has no namespace, so its Events go to "default".
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kube-crisp-events, namespace: default}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kube-crisp-events, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-crisp-events}
subjects: [{kind: ServiceAccount, name: kube-crisp-apiserver, namespace: kube-crisp}]
---
# The authorities by which the server knows kube-apiserver's requests.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kube-crisp-authentication-reader, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects: [{kind: ServiceAccount, name: kube-crisp-apiserver, namespace: kube-crisp}]
