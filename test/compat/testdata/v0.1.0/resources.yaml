apiVersion: crisp.kubecrisp.io/v1alpha1
kind: CustomResourceProjection
metadata:
  creationTimestamp: "2026-12-29T04:48:47Z"
  generation: 1
  name: depots
  resourceVersion: "738"
  uid: a4eadcd9-bf0d-496d-8937-ca7b14ad86d2
spec:
  dataSource:
    driver: sqlite
    secretRef:
      name: stock
      namespace: kube-crisp
  mapping:
    creationTimestamp: created
    fields:
    - column: bays
      path: spec.bays
      type: integer
    labels:
      region: region
    nameColumns:
    - region
    - id
    resourceVersion: version
  queries:
    list:
      sql: SELECT 'coast' AS region, 'a' AS id, 3 AS bays, 7 AS version, '2026-01-02T03:04:05Z'
        AS created
  resource:
    additionalPrinterColumns:
    - jsonPath: .spec.bays
      name: Bays
      type: integer
    group: stock.example.com
    kind: Depot
    plural: depots
    schema:
      properties:
        spec:
          properties:
            bays:
              minimum: 0
              type: integer
          type: object
      type: object
    scope: Cluster
    version: v1
status:
  conditions:
  - lastTransitionTime: "2026-12-29T04:48:52Z"
    message: service/kube-crisp-apiserver in "kube-crisp" is not present
    observedGeneration: 1
    reason: NotRegistered
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-29T04:48:52Z"
    message: service/kube-crisp-apiserver in "kube-crisp" is not present
    observedGeneration: 1
    reason: NotRouted
    status: "False"
    type: Registered
  - lastTransitionTime: "2026-12-29T04:48:52Z"
    message: ""
    observedGeneration: 1
    reason: Connected
    status: "True"
    type: DataSourceConnected
  - lastTransitionTime: "2026-12-29T04:48:52Z"
    message: ""
    observedGeneration: 1
    reason: SchemaAccepted
    status: "True"
    type: SchemaResolved
  observedGeneration: 1
  servedPaths:
  - /apis/stock.example.com/v1/depots
---
apiVersion: multicluster.skein.dev/v1alpha1
kind: KubernetesCluster
metadata:
  annotations:
    skein.dev/secret: skein-system/east
  creationTimestamp: "2026-12-29T04:48:26Z"
  generation: 1
  labels:
    env: prod
  name: east
  resourceVersion: "691"
  uid: 6d9a40b6-862e-48b8-8821-adfd14c54dc1
spec:
  provider: metal
  region: coast
  zones:
  - a
status:
  apiEnablements:
  - groupVersion: admissionregistration.k8s.io/v1
    resources:
    - kind: MutatingWebhookConfiguration
      name: mutatingwebhookconfigurations
    - kind: ValidatingAdmissionPolicy
      name: validatingadmissionpolicies
    - kind: ValidatingAdmissionPolicyBinding
      name: validatingadmissionpolicybindings
    - kind: ValidatingWebhookConfiguration
      name: validatingwebhookconfigurations
  - groupVersion: apiextensions.k8s.io/v1
    resources:
    - kind: CustomResourceDefinition
      name: customresourcedefinitions
  - groupVersion: apiregistration.k8s.io/v1
    resources:
    - kind: APIService
      name: apiservices
  - groupVersion: apps/v1
    resources:
    - kind: ControllerRevision
      name: controllerrevisions
    - kind: DaemonSet
      name: daemonsets
    - kind: Deployment
      name: deployments
    - kind: ReplicaSet
      name: replicasets
    - kind: StatefulSet
      name: statefulsets
  - groupVersion: authentication.k8s.io/v1
    resources:
    - kind: SelfSubjectReview
      name: selfsubjectreviews
    - kind: TokenReview
      name: tokenreviews
  - groupVersion: authorization.k8s.io/v1
    resources:
    - kind: LocalSubjectAccessReview
      name: localsubjectaccessreviews
    - kind: SelfSubjectAccessReview
      name: selfsubjectaccessreviews
    - kind: SelfSubjectRulesReview
      name: selfsubjectrulesreviews
    - kind: SubjectAccessReview
      name: subjectaccessreviews
  - groupVersion: autoscaling/v1
    resources:
    - kind: HorizontalPodAutoscaler
      name: horizontalpodautoscalers
  - groupVersion: autoscaling/v2
    resources:
    - kind: HorizontalPodAutoscaler
      name: horizontalpodautoscalers
  - groupVersion: batch/v1
    resources:
    - kind: CronJob
      name: cronjobs
    - kind: Job
      name: jobs
  - groupVersion: certificates.k8s.io/v1
    resources:
    - kind: CertificateSigningRequest
      name: certificatesigningrequests
  - groupVersion: coordination.k8s.io/v1
    resources:
    - kind: Lease
      name: leases
  - groupVersion: discovery.k8s.io/v1
    resources:
    - kind: EndpointSlice
      name: endpointslices
  - groupVersion: events.k8s.io/v1
    resources:
    - kind: Event
      name: events
  - groupVersion: flowcontrol.apiserver.k8s.io/v1
    resources:
    - kind: FlowSchema
      name: flowschemas
    - kind: PriorityLevelConfiguration
      name: prioritylevelconfigurations
  - groupVersion: networking.k8s.io/v1
    resources:
    - kind: IngressClass
      name: ingressclasses
    - kind: Ingress
      name: ingresses
    - kind: IPAddress
      name: ipaddresses
    - kind: NetworkPolicy
      name: networkpolicies
    - kind: ServiceCIDR
      name: servicecidrs
  - groupVersion: node.k8s.io/v1
    resources:
    - kind: RuntimeClass
      name: runtimeclasses
  - groupVersion: policy/v1
    resources:
    - kind: PodDisruptionBudget
      name: poddisruptionbudgets
  - groupVersion: rbac.authorization.k8s.io/v1
    resources:
    - kind: ClusterRoleBinding
      name: clusterrolebindings
    - kind: ClusterRole
      name: clusterroles
    - kind: RoleBinding
      name: rolebindings
    - kind: Role
      name: roles
  - groupVersion: resource.k8s.io/v1
    resources:
    - kind: DeviceClass
      name: deviceclasses
    - kind: ResourceClaim
      name: resourceclaims
    - kind: ResourceClaimTemplate
      name: resourceclaimtemplates
    - kind: ResourceSlice
      name: resourceslices
  - groupVersion: scheduling.k8s.io/v1
    resources:
    - kind: PriorityClass
      name: priorityclasses
  - groupVersion: storage.k8s.io/v1
    resources:
    - kind: CSIDriver
      name: csidrivers
    - kind: CSINode
      name: csinodes
    - kind: CSIStorageCapacity
      name: csistoragecapacities
    - kind: StorageClass
      name: storageclasses
    - kind: VolumeAttachment
      name: volumeattachments
    - kind: VolumeAttributesClass
      name: volumeattributesclasses
  - groupVersion: v1
    resources:
    - kind: Binding
      name: bindings
    - kind: ComponentStatus
      name: componentstatuses
    - kind: ConfigMap
      name: configmaps
    - kind: Endpoints
      name: endpoints
    - kind: Event
      name: events
    - kind: LimitRange
      name: limitranges
    - kind: Namespace
      name: namespaces
    - kind: Node
      name: nodes
    - kind: PersistentVolumeClaim
      name: persistentvolumeclaims
    - kind: PersistentVolume
      name: persistentvolumes
    - kind: Pod
      name: pods
    - kind: PodTemplate
      name: podtemplates
    - kind: ReplicationController
      name: replicationcontrollers
    - kind: ResourceQuota
      name: resourcequotas
    - kind: Secret
      name: secrets
    - kind: ServiceAccount
      name: serviceaccounts
    - kind: Service
      name: services
  conditions:
  - lastTransitionTime: "2026-12-29T04:48:48Z"
    message: connected to https://east.example.com
    observedGeneration: 1
    reason: Connected
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-29T04:48:48Z"
    message: ""
    observedGeneration: 1
    reason: Complete
    status: "True"
    type: Surveyed
  kubernetesVersion: v1.34.3
  nodeSummary:
    readyNum: 0
    totalNum: 0
  resourceSummary: {}
  secretRef:
    name: east
    namespace: skein-system
  server: https://east.example.com
  state: Ready
---
apiVersion: multicluster.skein.dev/v1alpha1
kind: KubernetesCluster
metadata:
  annotations:
    skein.dev/secret: skein-system/west
  creationTimestamp: "2026-12-29T04:48:26Z"
  generation: 1
  labels:
    env: prod
  name: west
  resourceVersion: "692"
  uid: a46771ac-17eb-4caa-ba65-2067c2c0cb62
spec:
  region: hills
status:
  apiEnablements:
  - groupVersion: admissionregistration.k8s.io/v1
    resources:
    - kind: MutatingWebhookConfiguration
      name: mutatingwebhookconfigurations
    - kind: ValidatingAdmissionPolicy
      name: validatingadmissionpolicies
    - kind: ValidatingAdmissionPolicyBinding
      name: validatingadmissionpolicybindings
    - kind: ValidatingWebhookConfiguration
      name: validatingwebhookconfigurations
  - groupVersion: apiextensions.k8s.io/v1
    resources:
    - kind: CustomResourceDefinition
      name: customresourcedefinitions
  - groupVersion: apiregistration.k8s.io/v1
    resources:
    - kind: APIService
      name: apiservices
  - groupVersion: apps/v1
    resources:
    - kind: ControllerRevision
      name: controllerrevisions
    - kind: DaemonSet
      name: daemonsets
    - kind: Deployment
      name: deployments
    - kind: ReplicaSet
      name: replicasets
    - kind: StatefulSet
      name: statefulsets
  - groupVersion: authentication.k8s.io/v1
    resources:
    - kind: SelfSubjectReview
      name: selfsubjectreviews
    - kind: TokenReview
      name: tokenreviews
  - groupVersion: authorization.k8s.io/v1
    resources:
    - kind: LocalSubjectAccessReview
      name: localsubjectaccessreviews
    - kind: SelfSubjectAccessReview
      name: selfsubjectaccessreviews
    - kind: SelfSubjectRulesReview
      name: selfsubjectrulesreviews
    - kind: SubjectAccessReview
      name: subjectaccessreviews
  - groupVersion: autoscaling/v1
    resources:
    - kind: HorizontalPodAutoscaler
      name: horizontalpodautoscalers
  - groupVersion: autoscaling/v2
    resources:
    - kind: HorizontalPodAutoscaler
      name: horizontalpodautoscalers
  - groupVersion: batch/v1
    resources:
    - kind: CronJob
      name: cronjobs
    - kind: Job
      name: jobs
  - groupVersion: certificates.k8s.io/v1
    resources:
    - kind: CertificateSigningRequest
      name: certificatesigningrequests
  - groupVersion: coordination.k8s.io/v1
    resources:
    - kind: Lease
      name: leases
  - groupVersion: discovery.k8s.io/v1
    resources:
    - kind: EndpointSlice
      name: endpointslices
  - groupVersion: events.k8s.io/v1
    resources:
    - kind: Event
      name: events
  - groupVersion: flowcontrol.apiserver.k8s.io/v1
    resources:
    - kind: FlowSchema
      name: flowschemas
    - kind: PriorityLevelConfiguration
      name: prioritylevelconfigurations
  - groupVersion: networking.k8s.io/v1
    resources:
    - kind: IngressClass
      name: ingressclasses
    - kind: Ingress
      name: ingresses
    - kind: IPAddress
      name: ipaddresses
    - kind: NetworkPolicy
      name: networkpolicies
    - kind: ServiceCIDR
      name: servicecidrs
  - groupVersion: node.k8s.io/v1
    resources:
    - kind: RuntimeClass
      name: runtimeclasses
  - groupVersion: policy/v1
    resources:
    - kind: PodDisruptionBudget
      name: poddisruptionbudgets
  - groupVersion: rbac.authorization.k8s.io/v1
    resources:
    - kind: ClusterRoleBinding
      name: clusterrolebindings
    - kind: ClusterRole
      name: clusterroles
    - kind: RoleBinding
      name: rolebindings
    - kind: Role
      name: roles
  - groupVersion: resource.k8s.io/v1
    resources:
    - kind: DeviceClass
      name: deviceclasses
    - kind: ResourceClaim
      name: resourceclaims
    - kind: ResourceClaimTemplate
      name: resourceclaimtemplates
    - kind: ResourceSlice
      name: resourceslices
  - groupVersion: scheduling.k8s.io/v1
    resources:
    - kind: PriorityClass
      name: priorityclasses
  - groupVersion: storage.k8s.io/v1
    resources:
    - kind: CSIDriver
      name: csidrivers
    - kind: CSINode
      name: csinodes
    - kind: CSIStorageCapacity
      name: csistoragecapacities
    - kind: StorageClass
      name: storageclasses
    - kind: VolumeAttachment
      name: volumeattachments
    - kind: VolumeAttributesClass
      name: volumeattributesclasses
  - groupVersion: v1
    resources:
    - kind: Binding
      name: bindings
    - kind: ComponentStatus
      name: componentstatuses
    - kind: ConfigMap
      name: configmaps
    - kind: Endpoints
      name: endpoints
    - kind: Event
      name: events
    - kind: LimitRange
      name: limitranges
    - kind: Namespace
      name: namespaces
    - kind: Node
      name: nodes
    - kind: PersistentVolumeClaim
      name: persistentvolumeclaims
    - kind: PersistentVolume
      name: persistentvolumes
    - kind: Pod
      name: pods
    - kind: PodTemplate
      name: podtemplates
    - kind: ReplicationController
      name: replicationcontrollers
    - kind: ResourceQuota
      name: resourcequotas
    - kind: Secret
      name: secrets
    - kind: ServiceAccount
      name: serviceaccounts
    - kind: Service
      name: services
  conditions:
  - lastTransitionTime: "2026-12-29T04:48:48Z"
    message: connected to https://west.example.com
    observedGeneration: 1
    reason: Connected
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-29T04:48:48Z"
    message: ""
    observedGeneration: 1
    reason: Complete
    status: "True"
    type: Surveyed
  kubernetesVersion: v1.34.3
  nodeSummary:
    readyNum: 0
    totalNum: 0
  resourceSummary: {}
  secretRef:
    name: west
    namespace: skein-system
  server: https://west.example.com
  state: Ready
---
apiVersion: placement.skein.dev/v1alpha1
kind: Placement
metadata:
  creationTimestamp: "2026-12-29T04:48:49Z"
  finalizers:
  - skein.dev/copies
  generation: 3
  name: budget.resourcequota
  namespace: shop
  resourceVersion: "728"
  uid: 116a7cc6-0f90-4a31-b86c-712661746e89
spec:
  apiVersion: v1
  kind: ResourceQuota
  name: budget
status:
  basis:
    uid: 142f94a9-bf86-4a9e-af55-568d0fe54112
  clusters:
  - healthy: true
    name: east
    record: 6d9a40b6-862e-48b8-8821-adfd14c54dc1
    role: Placed
    state: Applied
  - healthy: true
    name: west
    record: a46771ac-17eb-4caa-ba65-2067c2c0cb62
    role: Placed
    state: Applied
  conditions:
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    reason: Scheduled
    status: "True"
    type: Scheduled
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    reason: Applied
    status: "True"
    type: Applied
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    reason: Healthy
    status: "True"
    type: Healthy
  policy:
    kind: FederatedResourceQuota
    name: budget
  summary: east, west
---
apiVersion: placement.skein.dev/v1alpha1
kind: Placement
metadata:
  creationTimestamp: "2026-12-29T04:48:49Z"
  finalizers:
  - skein.dev/copies
  generation: 3
  name: prices-v1.5e85ec373aaa.configmap
  namespace: shop
  resourceVersion: "725"
  uid: f54df87c-87a8-4ac3-b368-5a867dc69080
spec:
  apiVersion: v1
  kind: ConfigMap
  name: prices.v1
status:
  basis:
    overwrite: true
    uid: 7333fcde-b43a-4fd5-a4f2-bf8e0d3cd853
  clusters:
  - healthy: true
    name: east
    record: 6d9a40b6-862e-48b8-8821-adfd14c54dc1
    role: Dependency
    state: Applied
  - healthy: true
    name: west
    record: a46771ac-17eb-4caa-ba65-2067c2c0cb62
    role: Dependency
    state: Applied
  conditions:
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    reason: Dependency
    status: "True"
    type: Scheduled
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    reason: Applied
    status: "True"
    type: Applied
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    reason: Healthy
    status: "True"
    type: Healthy
  overrides:
  - kind: ClusterOverridePolicy
    name: coast
  summary: east, west
---
apiVersion: placement.skein.dev/v1alpha1
kind: Placement
metadata:
  creationTimestamp: "2026-12-29T04:48:49Z"
  finalizers:
  - skein.dev/copies
  generation: 4
  name: till.deployment.apps
  namespace: shop
  resourceVersion: "729"
  uid: 4459190f-b998-4ac4-a4b1-b81c14ccbcd1
spec:
  apiVersion: apps/v1
  kind: Deployment
  name: till
status:
  affinity: primary
  basis:
    edit: 1d4eb6221f2799db
    overwrite: true
    placement: e024920cc9469626
    replicas: 7
    request:
      cpu: 500m
    reschedule: 2215e8ac4e2b871c
    spec:
      conflictResolution: Overwrite
      dependentOverrides:
      - mirror
      failover:
        application:
          decisionConditions:
            tolerationSeconds: 3600
          gracePeriodSeconds: 60
          purgeMode: Gracefully
      placement:
        clusterAffinities:
        - affinityName: primary
          clusterNames:
          - east
          - west
        clusterTolerations:
        - effect: NoSchedule
          key: example.com/drain
          operator: Exists
        replicaScheduling:
          replicaDivisionPreference: Weighted
          replicaSchedulingType: Divided
          weightPreference:
            staticWeightList:
            - targetCluster:
                clusterNames:
                - east
                - west
              weight: 1
      preemption: Always
      priority: 10
      propagateDeps: true
      resourceSelectors: null
      schedulerName: default-scheduler
    uid: 9472f409-6c4a-42f3-be1e-a2c38f51de2f
  clusters:
  - healthy: false
    name: east
    record: 6d9a40b6-862e-48b8-8821-adfd14c54dc1
    replicas: 4
    role: Placed
    state: Applied
    unhealthySince: "2026-12-29T04:48:49Z"
  - healthy: false
    name: west
    record: a46771ac-17eb-4caa-ba65-2067c2c0cb62
    replicas: 3
    role: Placed
    state: Applied
    unhealthySince: "2026-12-29T04:48:49Z"
  conditions:
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    reason: Scheduled
    status: "True"
    type: Scheduled
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    reason: Applied
    status: "True"
    type: Applied
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: on east, west
    reason: Unhealthy
    status: "False"
    type: Healthy
  dependencies:
  - kind: ConfigMap
    name: prices.v1
  - kind: ServiceAccount
    name: till
  overrides:
  - kind: OverridePolicy
    name: mirror
  policy:
    kind: PropagationPolicy
    name: till
  summary: east:4, west:3
---
apiVersion: placement.skein.dev/v1alpha1
kind: Placement
metadata:
  creationTimestamp: "2026-12-29T04:48:49Z"
  finalizers:
  - skein.dev/copies
  generation: 3
  name: till.serviceaccount
  namespace: shop
  resourceVersion: "727"
  uid: b7cb1221-9edf-478b-8574-636b6b56ccf2
spec:
  apiVersion: v1
  kind: ServiceAccount
  name: till
status:
  basis:
    overwrite: true
    uid: 164756ff-0901-409a-8e13-d6a4e86386ba
  clusters:
  - healthy: true
    name: east
    record: 6d9a40b6-862e-48b8-8821-adfd14c54dc1
    role: Dependency
    state: Applied
  - healthy: true
    name: west
    record: a46771ac-17eb-4caa-ba65-2067c2c0cb62
    role: Dependency
    state: Applied
  conditions:
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    reason: Dependency
    status: "True"
    type: Scheduled
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    reason: Applied
    status: "True"
    type: Applied
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    reason: Healthy
    status: "True"
    type: Healthy
  summary: east, west
---
apiVersion: placement.skein.dev/v1alpha1
kind: Placement
metadata:
  creationTimestamp: "2026-12-29T04:48:49Z"
  finalizers:
  - skein.dev/copies
  generation: 2
  name: shop-reader.e81b1ed91149.clusterrole
  namespace: skein-system
  resourceVersion: "724"
  uid: 71af2841-a201-4155-ae61-f64be8985db9
spec:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  name: shop:reader
status:
  basis:
    edit: e1ece4305d96a40e
    placement: afd3a9888c349125
    preserve: true
    spec:
      conflictResolution: Abort
      placement:
        clusterAffinity:
          exclude:
          - north
          labelSelector:
            matchLabels:
              env: prod
      preemption: Never
      preserveResourcesOnDeletion: true
      resourceSelectors: null
      schedulerName: default-scheduler
    uid: e26133d7-30f1-4da1-a642-0a994eb00394
  clusters:
  - healthy: true
    name: east
    record: 6d9a40b6-862e-48b8-8821-adfd14c54dc1
    role: Placed
    state: Applied
  - healthy: true
    name: west
    record: a46771ac-17eb-4caa-ba65-2067c2c0cb62
    role: Placed
    state: Applied
  conditions:
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    reason: Scheduled
    status: "True"
    type: Scheduled
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    reason: Applied
    status: "True"
    type: Applied
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    reason: Healthy
    status: "True"
    type: Healthy
  policy:
    kind: ClusterPropagationPolicy
    name: foundations
  summary: east, west
---
apiVersion: placement.skein.dev/v1alpha1
kind: Placement
metadata:
  creationTimestamp: "2026-12-29T04:48:49Z"
  finalizers:
  - skein.dev/copies
  generation: 2
  name: shop.namespace
  namespace: skein-system
  resourceVersion: "720"
  uid: 3e9d7b2f-c32a-44c4-8a31-f2a7c160eb9a
spec:
  apiVersion: v1
  kind: Namespace
  name: shop
status:
  basis:
    edit: 6de80a07a69d7aea
    placement: afd3a9888c349125
    preserve: true
    spec:
      conflictResolution: Abort
      placement:
        clusterAffinity:
          exclude:
          - north
          labelSelector:
            matchLabels:
              env: prod
      preemption: Never
      preserveResourcesOnDeletion: true
      resourceSelectors: null
      schedulerName: default-scheduler
    uid: 093c2a24-e236-4816-8846-4d9f2c085b18
  clusters:
  - healthy: true
    name: east
    record: 6d9a40b6-862e-48b8-8821-adfd14c54dc1
    role: Placed
    state: Applied
  - healthy: true
    name: west
    record: a46771ac-17eb-4caa-ba65-2067c2c0cb62
    role: Placed
    state: Applied
  conditions:
  - lastTransitionTime: "2026-12-29T04:48:48Z"
    message: ""
    reason: Scheduled
    status: "True"
    type: Scheduled
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    reason: Applied
    status: "True"
    type: Applied
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    reason: Healthy
    status: "True"
    type: Healthy
  policy:
    kind: ClusterPropagationPolicy
    name: foundations
  summary: east, west
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterOverridePolicy
metadata:
  creationTimestamp: "2026-12-29T04:48:47Z"
  generation: 1
  name: coast
  resourceVersion: "701"
  uid: 1b5a3e28-bfcd-4122-aa96-21506e488d32
spec:
  overrideRules:
  - overriders:
      annotationsOverrider:
      - operator: add
        value:
          example.com/currency: EUR
      labelsOverrider:
      - operator: add
        value:
          region: coast
    targetCluster:
      fieldSelector:
        matchExpressions:
        - key: region
          operator: In
          values:
          - coast
  resourceSelectors:
  - apiVersion: v1
    kind: ConfigMap
    namespace: shop
status:
  applied: 1
  conditions:
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    observedGeneration: 1
    reason: Valid
    status: "True"
    type: Valid
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    observedGeneration: 1
    reason: Effective
    status: "True"
    type: Effective
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    observedGeneration: 1
    reason: Satisfied
    status: "True"
    type: Satisfied
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    observedGeneration: 1
    reason: Matched
    status: "True"
    type: Matched
  matched: 1
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata:
  creationTimestamp: "2026-12-29T04:48:47Z"
  generation: 1
  name: foundations
  resourceVersion: "722"
  uid: d095338d-f746-499b-b716-f656ae56bab1
spec:
  conflictResolution: Abort
  placement:
    clusterAffinity:
      exclude:
      - north
      labelSelector:
        matchLabels:
          env: prod
  preemption: Never
  preserveResourcesOnDeletion: true
  resourceSelectors:
  - apiVersion: v1
    kind: Namespace
    name: shop
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    labelSelector:
      matchLabels:
        tier: front
  schedulerName: default-scheduler
status:
  applied: 2
  conditions:
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    observedGeneration: 1
    reason: Valid
    status: "True"
    type: Valid
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    observedGeneration: 1
    reason: Effective
    status: "True"
    type: Effective
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    observedGeneration: 1
    reason: Satisfied
    status: "True"
    type: Satisfied
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    observedGeneration: 1
    reason: Matched
    status: "True"
    type: Matched
  matched: 2
---
apiVersion: policy.karmada.io/v1alpha1
kind: FederatedResourceQuota
metadata:
  creationTimestamp: "2026-12-29T04:48:47Z"
  generation: 1
  name: budget
  namespace: shop
  resourceVersion: "723"
  uid: 142f94a9-bf86-4a9e-af55-568d0fe54112
spec:
  overall:
    cpu: "10"
  staticAssignments:
  - clusterName: east
    hard:
      cpu: "6"
  - clusterName: west
    hard:
      cpu: "4"
status:
  aggregatedStatus:
  - clusterName: east
    hard:
      cpu: "6"
  - clusterName: west
    hard:
      cpu: "4"
  conditions:
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    observedGeneration: 1
    reason: Valid
    status: "True"
    type: Valid
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    observedGeneration: 1
    reason: Effective
    status: "True"
    type: Effective
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    observedGeneration: 1
    reason: Satisfied
    status: "True"
    type: Satisfied
  overall:
    cpu: "10"
  placed:
    cpu: 3500m
---
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata:
  creationTimestamp: "2026-12-29T04:48:47Z"
  generation: 1
  name: mirror
  namespace: shop
  resourceVersion: "726"
  uid: 4be0253c-cda6-4caa-9e0e-f6bb8ba0c9c9
spec:
  overrideRules:
  - overriders:
      argsOverrider:
      - containerName: main
        operator: add
        value:
        - --east
      commandOverrider:
      - containerName: main
        operator: add
        value:
        - till
      imageOverrider:
      - component: Registry
        operator: replace
        predicate:
          path: /spec/template/spec/containers/0/image
        value: mirror.example.com
      plaintext:
      - operator: add
        path: /spec/minReadySeconds
        value: 5
    targetCluster:
      clusterNames:
      - east
  resourceSelectors:
  - apiVersion: apps/v1
    kind: Deployment
status:
  applied: 1
  conditions:
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    observedGeneration: 1
    reason: Valid
    status: "True"
    type: Valid
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    observedGeneration: 1
    reason: Effective
    status: "True"
    type: Effective
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    observedGeneration: 1
    reason: Satisfied
    status: "True"
    type: Satisfied
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    observedGeneration: 1
    reason: Matched
    status: "True"
    type: Matched
  matched: 1
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  creationTimestamp: "2026-12-29T04:48:47Z"
  generation: 1
  name: till
  namespace: shop
  resourceVersion: "721"
  uid: 15de2555-1d44-43d7-8c4d-be4c4546a3b6
spec:
  conflictResolution: Overwrite
  dependentOverrides:
  - mirror
  failover:
    application:
      decisionConditions:
        tolerationSeconds: 3600
      gracePeriodSeconds: 60
      purgeMode: Gracefully
  placement:
    clusterAffinities:
    - affinityName: primary
      clusterNames:
      - east
      - west
    clusterTolerations:
    - effect: NoSchedule
      key: example.com/drain
      operator: Exists
    replicaScheduling:
      replicaDivisionPreference: Weighted
      replicaSchedulingType: Divided
      weightPreference:
        staticWeightList:
        - targetCluster:
            clusterNames:
            - east
            - west
          weight: 1
  preemption: Always
  priority: 10
  propagateDeps: true
  resourceSelectors:
  - apiVersion: apps/v1
    kind: Deployment
    name: till
  schedulerName: default-scheduler
status:
  applied: 1
  conditions:
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    observedGeneration: 1
    reason: Valid
    status: "True"
    type: Valid
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    observedGeneration: 1
    reason: Effective
    status: "True"
    type: Effective
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    observedGeneration: 1
    reason: Satisfied
    status: "True"
    type: Satisfied
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    observedGeneration: 1
    reason: Matched
    status: "True"
    type: Matched
  matched: 1
---
apiVersion: search.karmada.io/v1alpha1
kind: ResourceRegistry
metadata:
  creationTimestamp: "2026-12-29T04:48:47Z"
  finalizers:
  - skein.dev/purge-index
  generation: 1
  name: workloads
  resourceVersion: "734"
  uid: eadae936-5417-407f-9636-bcdbee158a15
spec:
  backendStore:
    openSearch:
      addresses:
      - http://index.example.com
      secretRef:
        name: index
        namespace: skein-system
  resourceSelectors:
  - apiVersion: apps/v1
    kind: Deployment
    namespace: shop
  - apiVersion: v1
    kind: ConfigMap
    namespace: shop
  targetCluster:
    clusterNames:
    - east
    - west
status:
  clusters: 2
  conditions:
  - lastTransitionTime: "2026-12-29T04:48:52Z"
    message: ""
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-29T04:48:48Z"
    message: ""
    observedGeneration: 1
    reason: Valid
    status: "True"
    type: Valid
  - lastTransitionTime: "2026-12-29T04:48:49Z"
    message: ""
    observedGeneration: 1
    reason: Synced
    status: "True"
    type: Synced
  - lastTransitionTime: "2026-12-29T04:48:52Z"
    message: ""
    observedGeneration: 1
    reason: UpToDate
    status: "True"
    type: BackendReady
  indexed:
  - addresses:
    - http://index.example.com
    clusterUUID: 1LHkxwwARTy7A5O4betiNw
    kinds:
    - apiVersion: apps/v1
      kind: Deployment
    - apiVersion: v1
      kind: ConfigMap
    secretRef:
      name: index
      namespace: skein-system
  kinds:
  - apiVersion: v1
    kind: ConfigMap
    synced: 2
  - apiVersion: apps/v1
    kind: Deployment
    synced: 2
