---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: manager-role
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [create, get, list, update, watch]}
  - {apiGroups: [webapp.example.com], resources: [guestbooks], verbs: [get, list, watch]}
  - {apiGroups: [webapp.example.com], resources: [guestbooks/status], verbs: [update]}
