---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: resourceregistries.search.karmada.io
spec:
  group: search.karmada.io
  names:
    categories:
    - skein
    kind: ResourceRegistry
    listKind: ResourceRegistryList
    plural: resourceregistries
    singular: resourceregistry
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.clusters
      name: Clusters
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ResourceRegistry says which kinds to cache from which clusters,
          for search.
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
            description: ResourceRegistrySpec selects objects. What several registries
              select is cached once.
            properties:
              backendStore:
                description: BackendStore is where the objects are indexed, besides
                  being held in memory.
                properties:
                  openSearch:
                    description: OpenSearch gets a document for each object.
                    properties:
                      addresses:
                        description: Addresses are the http or https URLs of its nodes.
                        items:
                          type: string
                        maxItems: 100
                        type: array
                      secretRef:
                        description: SecretRef names a Secret on the hub with "username"
                          or "userName", "password" and, for a private CA, "ca.crt".
                        properties:
                          name:
                            description: Name is the Secret's.
                            type: string
                          namespace:
                            description: Namespace is the Secret's.
                            type: string
                        required:
                        - name
                        - namespace
                        type: object
                    required:
                    - addresses
                    - secretRef
                    type: object
                type: object
              resourceSelectors:
                description: ResourceSelectors select the kinds.
                items:
                  description: ResourceSelector selects the objects of a kind.
                  properties:
                    apiVersion:
                      description: APIVersion is the kind's, such as "apps/v1".
                      minLength: 1
                      type: string
                    kind:
                      description: Kind is such as "Deployment". The hub need not
                        serve it.
                      minLength: 1
                      type: string
                    namespace:
                      description: Namespace is the only one to cache. The default
                        is all. A cluster-scoped kind is cached whole.
                      type: string
                  required:
                  - apiVersion
                  - kind
                  type: object
                maxItems: 1000
                type: array
              targetCluster:
                description: TargetCluster selects the clusters. {} selects all.
                properties:
                  clusterNames:
                    description: ClusterNames, unless empty, are the only ones that
                      may be selected.
                    items:
                      type: string
                    maxItems: 10000
                    type: array
                  exclude:
                    description: ExcludeClusters are never selected.
                    items:
                      type: string
                    maxItems: 10000
                    type: array
                  fieldSelector:
                    description: FieldSelector selects by provider, region or zone.
                    properties:
                      matchExpressions:
                        description: |-
                          MatchExpressions must all hold. The keys are provider, region and zone, and the operators In and NotIn.
                          A cluster is In if any of its zones is listed.
                        items:
                          description: |-
                            A node selector requirement is a selector that contains values, a key, and an operator
                            that relates the key and values.
                          properties:
                            key:
                              description: The label key that the selector applies
                                to.
                              type: string
                            operator:
                              description: |-
                                Represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                              type: string
                            values:
                              description: |-
                                An array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. If the operator is Gt or Lt, the values
                                array must have a single element, which will be interpreted as an integer.
                                This array is replaced during a strategic merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .key
                            message: must be provider, region or zone
                            rule: self.key in ['provider', 'region', 'zone']
                          - fieldPath: .operator
                            message: must be In or NotIn
                            rule: self.operator in ['In', 'NotIn']
                        type: array
                    type: object
                  labelSelector:
                    description: LabelSelector selects by the labels of the KubernetesCluster.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
            required:
            - resourceSelectors
            - targetCluster
            type: object
          status:
            description: ResourceRegistryStatus says how far search can be trusted.
            properties:
              clusters:
                description: Clusters counts the clusters that are selected.
                format: int32
                type: integer
              conditions:
                description: Conditions are Ready, Valid, Synced and BackendReady.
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
              indexed:
                description: Indexed lists where this registry may have documents.
                  They are found by it after an edit or a deletion.
                items:
                  description: Indexed is an OpenSearch cluster that has answered,
                    and the kinds that may have been written to it.
                  properties:
                    addresses:
                      description: Addresses are the http or https URLs of its nodes.
                      items:
                        type: string
                      maxItems: 100
                      type: array
                    clusterUUID:
                      description: ClusterUUID tells which registries share the cluster,
                        whatever addresses they give.
                      type: string
                    kinds:
                      description: Kinds are recorded before their first document
                        is written, and until their last one is deleted.
                      items:
                        description: Kind names a kind at one version.
                        properties:
                          apiVersion:
                            description: APIVersion is such as "apps/v1".
                            type: string
                          kind:
                            description: Kind is such as "Deployment".
                            type: string
                        required:
                        - apiVersion
                        - kind
                        type: object
                      type: array
                    secretRef:
                      description: SecretRef names a Secret on the hub with "username"
                        or "userName", "password" and, for a private CA, "ca.crt".
                      properties:
                        name:
                          description: Name is the Secret's.
                          type: string
                        namespace:
                          description: Namespace is the Secret's.
                          type: string
                      required:
                      - name
                      - namespace
                      type: object
                  required:
                  - addresses
                  - clusterUUID
                  - secretRef
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              kinds:
                description: Kinds says how each kind is doing.
                items:
                  description: KindStatus sorts the selected clusters by their state
                    for one kind. Each list has the first 20 names.
                  properties:
                    apiVersion:
                      description: APIVersion is such as "apps/v1".
                      type: string
                    kind:
                      description: Kind is such as "Deployment".
                      type: string
                    missing:
                      description: Missing are those whose objects have not been read.
                      items:
                        type: string
                      type: array
                    notServed:
                      description: NotServed are those that lack the kind.
                      items:
                        type: string
                      type: array
                    stale:
                      description: Stale are those whose objects are the last known
                        ones.
                      items:
                        type: string
                      type: array
                    synced:
                      description: Synced counts the clusters on which it is followed.
                      format: int32
                      type: integer
                  required:
                  - apiVersion
                  - kind
                  - synced
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              lastValid:
                description: LastValid is the last spec that took full effect. What
                  it selects is kept while an edit is invalid, or names something
                  that matches nothing.
                properties:
                  backendStore:
                    description: BackendStore is where the objects are indexed, besides
                      being held in memory.
                    properties:
                      openSearch:
                        description: OpenSearch gets a document for each object.
                        properties:
                          addresses:
                            description: Addresses are the http or https URLs of its
                              nodes.
                            items:
                              type: string
                            maxItems: 100
                            type: array
                          secretRef:
                            description: SecretRef names a Secret on the hub with
                              "username" or "userName", "password" and, for a private
                              CA, "ca.crt".
                            properties:
                              name:
                                description: Name is the Secret's.
                                type: string
                              namespace:
                                description: Namespace is the Secret's.
                                type: string
                            required:
                            - name
                            - namespace
                            type: object
                        required:
                        - addresses
                        - secretRef
                        type: object
                    type: object
                  resourceSelectors:
                    description: ResourceSelectors select the kinds.
                    items:
                      description: ResourceSelector selects the objects of a kind.
                      properties:
                        apiVersion:
                          description: APIVersion is the kind's, such as "apps/v1".
                          minLength: 1
                          type: string
                        kind:
                          description: Kind is such as "Deployment". The hub need
                            not serve it.
                          minLength: 1
                          type: string
                        namespace:
                          description: Namespace is the only one to cache. The default
                            is all. A cluster-scoped kind is cached whole.
                          type: string
                      required:
                      - apiVersion
                      - kind
                      type: object
                    maxItems: 1000
                    type: array
                  targetCluster:
                    description: TargetCluster selects the clusters. {} selects all.
                    properties:
                      clusterNames:
                        description: ClusterNames, unless empty, are the only ones
                          that may be selected.
                        items:
                          type: string
                        maxItems: 10000
                        type: array
                      exclude:
                        description: ExcludeClusters are never selected.
                        items:
                          type: string
                        maxItems: 10000
                        type: array
                      fieldSelector:
                        description: FieldSelector selects by provider, region or
                          zone.
                        properties:
                          matchExpressions:
                            description: |-
                              MatchExpressions must all hold. The keys are provider, region and zone, and the operators In and NotIn.
                              A cluster is In if any of its zones is listed.
                            items:
                              description: |-
                                A node selector requirement is a selector that contains values, a key, and an operator
                                that relates the key and values.
                              properties:
                                key:
                                  description: The label key that the selector applies
                                    to.
                                  type: string
                                operator:
                                  description: |-
                                    Represents a key's relationship to a set of values.
                                    Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                  type: string
                                values:
                                  description: |-
                                    An array of string values. If the operator is In or NotIn,
                                    the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                    the values array must be empty. If the operator is Gt or Lt, the values
                                    array must have a single element, which will be interpreted as an integer.
                                    This array is replaced during a strategic merge patch.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-validations:
                              - fieldPath: .key
                                message: must be provider, region or zone
                                rule: self.key in ['provider', 'region', 'zone']
                              - fieldPath: .operator
                                message: must be In or NotIn
                                rule: self.operator in ['In', 'NotIn']
                            type: array
                        type: object
                      labelSelector:
                        description: LabelSelector selects by the labels of the KubernetesCluster.
                        properties:
                          matchExpressions:
                            description: matchExpressions is a list of label selector
                              requirements. The requirements are ANDed.
                            items:
                              description: |-
                                A label selector requirement is a selector that contains values, a key, and an operator that
                                relates the key and values.
                              properties:
                                key:
                                  description: key is the label key that the selector
                                    applies to.
                                  type: string
                                operator:
                                  description: |-
                                    operator represents a key's relationship to a set of values.
                                    Valid operators are In, NotIn, Exists and DoesNotExist.
                                  type: string
                                values:
                                  description: |-
                                    values is an array of string values. If the operator is In or NotIn,
                                    the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                    the values array must be empty. This array is replaced during a strategic
                                    merge patch.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: |-
                              matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                              map is equivalent to an element of matchExpressions, whose key field is "key", the
                              operator is "In", and the values array contains only "value". The requirements are ANDed.
                            type: object
                        type: object
                        x-kubernetes-map-type: atomic
                    type: object
                required:
                - resourceSelectors
                - targetCluster
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
