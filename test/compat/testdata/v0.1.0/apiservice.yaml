apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  annotations:
    skein.dev/served: 816f02c7abec0a81
  creationTimestamp: "2026-12-29T04:48:52Z"
  labels:
    app.kubernetes.io/managed-by: skein
  name: v1.stock.example.com
  ownerReferences:
  - apiVersion: crisp.kubecrisp.io/v1alpha1
    kind: CustomResourceProjection
    name: depots
    uid: a4eadcd9-bf0d-496d-8937-ca7b14ad86d2
  resourceVersion: "736"
  uid: 82ef0222-42e0-4344-b565-cd23dfacbf37
spec:
  group: stock.example.com
  groupPriorityMinimum: 1000
  insecureSkipTLSVerify: true
  service:
    name: kube-crisp-apiserver
    namespace: kube-crisp
    port: 443
  version: v1
  versionPriority: 15
status:
  conditions:
  - lastTransitionTime: "2026-12-29T04:48:52Z"
    message: service/kube-crisp-apiserver in "kube-crisp" is not present
    reason: ServiceNotFound
    status: "False"
    type: Available
