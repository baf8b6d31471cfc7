# kube-apiserver notes what the projection servers write.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    users: ["system:serviceaccount:kube-crisp:kube-crisp-apiserver"]
    verbs: [create, update, patch, delete]
    resources: [{group: crisp.kubecrisp.io}, {group: apiregistration.k8s.io}]
