apiVersion: multicluster.skein.dev/v1alpha1
kind: KubernetesCluster
metadata: {name: $east, labels: {test: $ns}}
spec: {region: coast}
---
apiVersion: multicluster.skein.dev/v1alpha1
kind: KubernetesCluster
metadata: {name: $west, labels: {test: $ns}}
spec: {region: coast}
---
apiVersion: multicluster.skein.dev/v1alpha1
kind: KubernetesCluster
metadata: {name: $north, labels: {test: $ns}}
spec: {region: hills}
---
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: hills}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]
  overrideRules:
  - targetCluster: {fieldSelector: {matchExpressions: [{key: region, operator: In, values: [hills]}]}}
    overriders:
      imageOverrider: [{component: Registry, operator: replace, value: hills.example.com}]
      argsOverrider: [{containerName: main, operator: add, value: [--altitude=900]}]
      labelsOverrider: [{operator: add, value: {region: hills}}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: prices}
spec:
  resourceSelectors: [{apiVersion: v1, kind: ConfigMap, name: prices}]
  overrideRules:
  - targetCluster: {clusterNames: [$west]}
    overriders:
      fieldOverrider: [{fieldPath: /data/prices.json, json: [{subPath: /tax, operator: replace, value: 7}]}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: FederatedResourceQuota
metadata: {name: budget}
spec:
  overall: {cpu: "10"}
  staticAssignments: [{clusterName: $east, hard: {cpu: "4"}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: prices}
data: {prices.json: '{"tax":19}'}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: unused}
---
apiVersion: v1
kind: Secret
metadata: {name: password}
data: {value: c2VjcmV0}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: cashier}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: till}
spec:
  replicas: 12
  selector: {matchLabels: {app: till}}
  template:
    metadata: {labels: {app: till}}
    spec:
      serviceAccountName: cashier
      containers:
      - name: main
        image: images.example.com/till:1.0
        envFrom: [{configMapRef: {name: prices}}, {secretRef: {name: password}}]
        resources: {requests: {cpu: 100m}}
---
apiVersion: v1
kind: Service
metadata: {name: till}
spec: {selector: {app: till}, ports: [{port: 80}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: stocktake}
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: main, image: "images.example.com/stocktake:1.0"}]}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: till}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]
  propagateDeps: true
  dependentOverrides: [hills, prices]
  placement:
    $ours
    replicaScheduling:
      weightPreference:
        staticWeightList:
        - {targetCluster: {clusterNames: [$east]}, weight: 3}
        - {targetCluster: {clusterNames: [$west]}, weight: 2}
        - {targetCluster: {clusterNames: [$north]}, weight: 1}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: each-region}
spec:
  resourceSelectors: [{apiVersion: v1, kind: Service}, {apiVersion: batch/v1, kind: Job}]
  placement:
    $ours
    spreadConstraints: [{spreadByField: region, minGroups: 2}, {spreadByField: cluster, maxGroups: 2}]
