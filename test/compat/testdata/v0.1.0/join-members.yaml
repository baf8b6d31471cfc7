apiVersion: v1
kind: ServiceAccount
metadata:
  creationTimestamp: "2026-12-29T04:48:26Z"
  labels:
    skein.dev/account-namespace: fleet
    skein.dev/joined-as: east
  name: skein-east
  namespace: fleet
  resourceVersion: "629"
  uid: 95caed06-e4b7-4960-b074-132f0aa0220e
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  creationTimestamp: "2026-12-29T04:48:26Z"
  labels:
    skein.dev/account-namespace: fleet
    skein.dev/joined-as: east
  name: skein:fleet:east:clusterrole:cluster-admin
  resourceVersion: "630"
  uid: 22ff9b07-c086-469b-9498-3a61fc841852
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
- kind: ServiceAccount
  name: skein-east
  namespace: fleet
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  creationTimestamp: "2026-12-29T04:48:26Z"
  labels:
    skein.dev/account-namespace: fleet
    skein.dev/joined-as: east
  name: skein:fleet:east:clusterrole:view
  namespace: default
  resourceVersion: "631"
  uid: e824f9a4-f9c1-4d0b-95db-27629bd994c8
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: view
subjects:
- kind: ServiceAccount
  name: skein-east
  namespace: fleet
---
apiVersion: v1
kind: ServiceAccount
metadata:
  creationTimestamp: "2026-12-29T04:48:26Z"
  labels:
    skein.dev/account-namespace: skein-system
    skein.dev/joined-as: west
  name: skein-west
  namespace: skein-system
  resourceVersion: "635"
  uid: 1c2176e9-5479-4393-a97b-1cf0b730789a
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  creationTimestamp: "2026-12-29T04:48:26Z"
  labels:
    skein.dev/account-namespace: skein-system
    skein.dev/joined-as: west
  name: skein:skein-system:west:read-only
  resourceVersion: "636"
  uid: 4316f098-1668-44df-8aab-f49b671af0e2
rules:
- apiGroups:
  - ""
  resources:
  - componentstatuses
  - configmaps
  - endpoints
  - events
  - limitranges
  - namespaces
  - nodes
  - persistentvolumeclaims
  - persistentvolumes
  - pods
  - podtemplates
  - replicationcontrollers
  - resourcequotas
  - serviceaccounts
  - services
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  - validatingadmissionpolicies
  - validatingadmissionpolicybindings
  - validatingwebhookconfigurations
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apiregistration.k8s.io
  resources:
  - apiservices
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - controllerrevisions
  - daemonsets
  - deployments
  - replicasets
  - statefulsets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - autoscaling
  resources:
  - horizontalpodautoscalers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - batch
  resources:
  - cronjobs
  - jobs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - certificates.k8s.io
  resources:
  - certificatesigningrequests
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - flowcontrol.apiserver.k8s.io
  resources:
  - flowschemas
  - prioritylevelconfigurations
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingressclasses
  - ingresses
  - ipaddresses
  - networkpolicies
  - servicecidrs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - node.k8s.io
  resources:
  - runtimeclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterrolebindings
  - clusterroles
  - rolebindings
  - roles
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - resource.k8s.io
  resources:
  - deviceclasses
  - resourceclaims
  - resourceclaimtemplates
  - resourceslices
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - scheduling.k8s.io
  resources:
  - priorityclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - storage.k8s.io
  resources:
  - csidrivers
  - csinodes
  - csistoragecapacities
  - storageclasses
  - volumeattachments
  - volumeattributesclasses
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  creationTimestamp: "2026-12-29T04:48:26Z"
  labels:
    skein.dev/account-namespace: skein-system
    skein.dev/joined-as: west
  name: skein:skein-system:west:clusterrole:read-only
  resourceVersion: "637"
  uid: 97cf3eea-a572-40a8-a43c-9c928e116a97
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: skein:skein-system:west:read-only
subjects:
- kind: ServiceAccount
  name: skein-west
  namespace: skein-system
