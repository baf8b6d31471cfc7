# Something for each kind that the policy and search controllers follow.
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: prices, namespace: shop}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: till, namespace: shop}
spec:
  selector: {matchLabels: {app: till}}
  template:
    metadata: {labels: {app: till}}
    spec:
      containers: [{name: main, image: till, envFrom: [{configMapRef: {name: prices}}]}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: FederatedResourceQuota
metadata: {name: budget, namespace: shop}
spec:
  overall: {cpu: "6"}
  staticAssignments: [{clusterName: east, hard: {cpu: "6"}}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: till, namespace: shop}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: till}]
  propagateDeps: true
  placement: {clusterAffinity: {clusterNames: [east]}}
---
apiVersion: search.karmada.io/v1alpha1
kind: ResourceRegistry
metadata: {name: deployments}
spec:
  targetCluster: {}
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]
