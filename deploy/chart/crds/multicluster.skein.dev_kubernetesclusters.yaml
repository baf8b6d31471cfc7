---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: kubernetesclusters.multicluster.skein.dev
spec:
  group: multicluster.skein.dev
  names:
    categories:
    - skein
    kind: KubernetesCluster
    listKind: KubernetesClusterList
    plural: kubernetesclusters
    shortNames:
    - kc
    singular: kubernetescluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.kubernetesVersion
      name: Version
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.source
      name: Source
      priority: 1
      type: string
    - jsonPath: .spec.provider
      name: Provider
      priority: 1
      type: string
    - jsonPath: .spec.region
      name: Region
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'KubernetesCluster describes the cluster of the same name. It
          does not register one: a Secret or a provider does.'
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: KubernetesClusterSpec is what people say about a cluster,
              for programs that choose among clusters.
            properties:
              provider:
                description: Provider is who runs the cluster, such as "aws".
                maxLength: 63
                type: string
              region:
                description: Region is where the cluster runs.
                maxLength: 63
                type: string
              taints:
                description: Taints mark the cluster as unfit for work that does not
                  tolerate them.
                items:
                  description: |-
                    The node this Taint is attached to has the "effect" on
                    any pod that does not tolerate the Taint.
                  properties:
                    effect:
                      description: |-
                        Required. The effect of the taint on pods
                        that do not tolerate the taint.
                        Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: Required. The taint key to be applied to a node.
                      type: string
                    timeAdded:
                      description: TimeAdded represents the time at which the taint
                        was added.
                      format: date-time
                      type: string
                    value:
                      description: The taint value corresponding to the taint key.
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - key
                - effect
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: effect must be NoSchedule, PreferNoSchedule or NoExecute
                  rule: self.all(t, t.effect in ['NoSchedule', 'PreferNoSchedule',
                    'NoExecute'])
              zones:
                description: Zones are the zones that the cluster spans.
                items:
                  maxLength: 63
                  minLength: 1
                  type: string
                maxItems: 100
                type: array
                x-kubernetes-list-type: set
            type: object
          status:
            description: KubernetesClusterStatus is what the hub sees of a cluster.
            properties:
              apiEnablements:
                description: APIEnablements are the kinds that the cluster serves.
                items:
                  description: APIEnablement lists the resources of one API version.
                  properties:
                    groupVersion:
                      description: GroupVersion is an apiVersion, such as "apps/v1".
                      type: string
                    resources:
                      description: Resources leaves out subresources.
                      items:
                        description: APIResource is one served kind.
                        properties:
                          kind:
                            description: Kind is the kind, such as "Deployment".
                            type: string
                          name:
                            description: Name is the plural, such as "deployments".
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - groupVersion
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              clusterNamespace:
                description: ClusterNamespace is the --cluster-namespace of the hub
                  that has the cluster from a provider. Other hubs leave the object
                  alone.
                type: string
              conditions:
                description: Conditions are Ready and Surveyed.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              kubernetesVersion:
                description: KubernetesVersion is the API server's version.
                type: string
              nodeSummary:
                description: NodeSummary counts the cluster's nodes.
                properties:
                  readyNum:
                    description: ReadyNum counts the nodes whose Ready condition is
                      True.
                    format: int32
                    type: integer
                  totalNum:
                    description: TotalNum counts all nodes.
                    format: int32
                    type: integer
                type: object
              resourceSummary:
                description: ResourceSummary is the cluster's capacity.
                properties:
                  allocatable:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Allocatable is the sum over all nodes.
                    type: object
                  allocated:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Allocated is what unfinished Pods on nodes request.
                    type: object
                  allocating:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Allocating is what Pods that are waiting for a node
                      request.
                    type: object
                type: object
              secretLabels:
                additionalProperties:
                  type: string
                description: SecretLabels are the labels of its source, be that a
                  Secret or not. The cluster has them too, unless its own give the
                  key another value.
                type: object
              secretRef:
                description: SecretRef is the Secret that registers the cluster, if
                  one does.
                properties:
                  name:
                    description: name is unique within a namespace to reference a
                      secret resource.
                    type: string
                  namespace:
                    description: namespace defines the space within which the secret
                      name must be unique.
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              server:
                description: Server is the address of the cluster's API server.
                type: string
              source:
                description: 'Source says what registers the cluster: a Secret, a
                  kubeconfig file or a ClusterProfile.'
                type: string
              state:
                description: |-
                  State is Connecting, Ready, Degraded, Disconnected or Invalid. It is Missing if no provider has given the cluster again since the hub
                  started, and Unregistered if the cluster is not in the fleet.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
