apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: ConfigMap
# The dot gives its Placement a name with a digest.
metadata: {name: prices.v1, namespace: shop, labels: {tier: front}}
data: {tax: "19"}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: till, namespace: shop, labels: {tier: front}}
secrets: [{name: signing}]
imagePullSecrets: [{name: mirror}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "shop:reader", labels: {tier: front}}
rules: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: till, namespace: shop, labels: {tier: front}, annotations: {skein.dev/reschedule: "1"}}
spec:
  replicas: 7
  selector: {matchLabels: {app: till}}
  template:
    metadata: {labels: {app: till}}
    spec:
      serviceAccountName: till
      containers:
        - name: main
          image: images.example.com/till:1.0
          envFrom: [{configMapRef: {name: prices.v1}}]
          resources: {requests: {cpu: 500m}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: mirror, namespace: shop}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]
  overrideRules:
    - targetCluster: {clusterNames: [east]}
      overriders:
        imageOverrider: [{component: Registry, operator: replace, value: mirror.example.com, predicate: {path: /spec/template/spec/containers/0/image}}]
        commandOverrider: [{containerName: main, operator: add, value: [till]}]
        argsOverrider: [{containerName: main, operator: add, value: [--east]}]
        plaintext: [{path: /spec/minReadySeconds, operator: add, value: 5}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterOverridePolicy
metadata: {name: coast}
spec:
  resourceSelectors: [{apiVersion: v1, kind: ConfigMap, namespace: shop}]
  overrideRules:
    - targetCluster: {fieldSelector: {matchExpressions: [{key: region, operator: In, values: [coast]}]}}
      overriders:
        labelsOverrider: [{operator: add, value: {region: coast}}]
        annotationsOverrider: [{operator: add, value: {example.com/currency: EUR}}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: FederatedResourceQuota
metadata: {name: budget, namespace: shop}
spec:
  overall: {cpu: "10"}
  staticAssignments:
    - {clusterName: east, hard: {cpu: "6"}}
    - {clusterName: west, hard: {cpu: "4"}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: foundations}
spec:
  resourceSelectors:
    - {apiVersion: v1, kind: Namespace, name: shop}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, labelSelector: {matchLabels: {tier: front}}}
  preserveResourcesOnDeletion: true
  placement:
    clusterAffinity: {labelSelector: {matchLabels: {env: prod}}, exclude: [north]}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: till, namespace: shop}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: till}]
  propagateDeps: true
  dependentOverrides: [mirror]
  priority: 10
  preemption: Always
  conflictResolution: Overwrite
  failover:
    application: {decisionConditions: {tolerationSeconds: 3600}, purgeMode: Gracefully, gracePeriodSeconds: 60}
  placement:
    clusterAffinities: [{affinityName: primary, clusterNames: [east, west]}]
    clusterTolerations: [{key: example.com/drain, operator: Exists, effect: NoSchedule}]
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference:
        # With an odd number of replicas, a hash of the template's UID breaks the tie.
        staticWeightList: [{targetCluster: {clusterNames: [east, west]}, weight: 1}]
---
apiVersion: v1
kind: Secret
metadata: {name: index, namespace: skein-system}
stringData: {username: sample, password: sample}
---
apiVersion: search.karmada.io/v1alpha1
kind: ResourceRegistry
metadata: {name: workloads}
spec:
  targetCluster: {clusterNames: [east, west]}
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment, namespace: shop}
    - {apiVersion: v1, kind: ConfigMap, namespace: shop}
  backendStore:
    openSearch: {addresses: ["http://index.example.com"], secretRef: {namespace: skein-system, name: index}}
---
apiVersion: crisp.kubecrisp.io/v1alpha1
kind: CustomResourceProjection
metadata: {name: depots}
spec:
  dataSource: {driver: sqlite, secretRef: {name: stock, namespace: kube-crisp}}
  resource:
    group: stock.example.com
    version: v1
    kind: Depot
    plural: depots
    scope: Cluster
    additionalPrinterColumns: [{name: Bays, type: integer, jsonPath: .spec.bays}]
    schema:
      type: object
      properties:
        spec: {type: object, properties: {bays: {type: integer, minimum: 0}}}
  queries:
    list: {sql: "SELECT 'coast' AS region, 'a' AS id, 3 AS bays, 7 AS version, '2026-01-02T03:04:05Z' AS created"}
  # With no column for it, the UID is derived from a hash.
  mapping:
    nameColumns: [region, id]
    resourceVersion: version
    creationTimestamp: created
    labels: {region: region}
    fields: [{column: bays, path: spec.bays, type: integer}]
