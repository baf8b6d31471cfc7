# Karmada's API server. The first two objects are in its host cluster in a real installation.
apiVersion: v1
kind: Namespace
metadata: {name: karmada-system}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: karmada-controller-manager, namespace: karmada-system}
spec:
  selector: {matchLabels: {app: karmada-controller-manager}}
  template:
    metadata: {labels: {app: karmada-controller-manager}}
    spec: {containers: [{name: main, image: images.example.com/karmada-controller-manager}]}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: east, labels: {env: prod}, finalizers: [karmada.io/cluster-controller]}
spec: {syncMode: Push, region: us-east, secretRef: {namespace: karmada-cluster, name: east}}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: west, labels: {env: prod}, finalizers: [karmada.io/cluster-controller]}
spec: {syncMode: Push, region: us-west, secretRef: {namespace: karmada-cluster, name: west}}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: prices, namespace: shop}
data: {tax: "19"}
---
apiVersion: v1
kind: Service
metadata:
  name: till
  namespace: shop
  labels: {propagationpolicy.karmada.io/permanent-id: 0b1f6c1e-58a4-4d0b-9a57-6f1c2d3e4a5b}
  annotations: {propagationpolicy.karmada.io/namespace: shop, propagationpolicy.karmada.io/name: till}
spec:
  selector: {app: till}
  ports: [{port: 80}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: till
  namespace: shop
  labels: {propagationpolicy.karmada.io/permanent-id: 0b1f6c1e-58a4-4d0b-9a57-6f1c2d3e4a5b}
  annotations: {propagationpolicy.karmada.io/namespace: shop, propagationpolicy.karmada.io/name: till}
spec:
  replicas: 5
  selector: {matchLabels: {app: till}}
  template:
    metadata: {labels: {app: till}}
    spec:
      containers:
        - name: main
          image: images.example.com/till:1.0
          env: [{name: DEBUG, value: "1"}]
          envFrom: [{configMapRef: {name: prices}}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: till
  namespace: shop
  labels: {propagationpolicy.karmada.io/permanent-id: 0b1f6c1e-58a4-4d0b-9a57-6f1c2d3e4a5b}
  finalizers: [karmada.io/propagation-policy-controller]
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: till}, {apiVersion: v1, kind: Service, name: till}]
  propagateDeps: true
  placement:
    clusterAffinity: {labelSelector: {matchLabels: {env: prod}}}
    replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Weighted}
---
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: mirror, namespace: shop}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]
  overrideRules:
    - targetCluster: {fieldSelector: {matchExpressions: [{key: region, operator: In, values: [us-west]}]}}
      overriders:
        imageOverrider: [{component: Registry, operator: replace, value: mirror.example.com}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: FederatedResourceQuota
metadata: {name: budget, namespace: shop}
spec:
  overall: {pods: "20"}
  staticAssignments: [{clusterName: east, hard: {pods: "10"}}]
