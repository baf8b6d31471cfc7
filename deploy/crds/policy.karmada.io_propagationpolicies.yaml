---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: propagationpolicies.policy.karmada.io
spec:
  group: policy.karmada.io
  names:
    categories:
    - skein
    kind: PropagationPolicy
    listKind: PropagationPolicyList
    plural: propagationpolicies
    shortNames:
    - pp
    singular: propagationpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Valid")].status
      name: Valid
      type: string
    - jsonPath: .status.matched
      name: Matched
      type: integer
    - jsonPath: .status.applied
      name: Applied
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Satisfied")].status
      name: Satisfied
      type: string
    - jsonPath: .status.conditions[?(@.type=="Healthy")].status
      name: Healthy
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.status=="False")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: PropagationPolicy sends templates of its own namespace to clusters.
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
            description: PropagationSpec says which templates go where.
            properties:
              activationPreference:
                description: ActivationPreference is Lazy for a policy that takes
                  effect on a template only at the template's next edit.
                enum:
                - Lazy
                - ""
                type: string
              association:
                description: Association is deprecated, and has no effect. Use PropagateDeps.
                type: boolean
              conflictResolution:
                default: Abort
                description: ConflictResolution is Overwrite to take over an object
                  that a member has already. The default is Abort.
                enum:
                - Abort
                - Overwrite
                - ""
                type: string
              dependentOverrides:
                description: DependentOverrides names override policies of the same
                  scope. Nothing is written until they exist.
                items:
                  minLength: 1
                  type: string
                maxItems: 1000
                type: array
              failover:
                description: Failover moves a workload away from where it fails.
                properties:
                  application:
                    description: Application evicts a copy that stays unhealthy. It
                      needs propagateDeps.
                    properties:
                      decisionConditions:
                        description: DecisionConditions say when.
                        properties:
                          tolerationSeconds:
                            default: 300
                            description: TolerationSeconds is how long it may be unhealthy.
                              The default is 300.
                            format: int32
                            minimum: 0
                            type: integer
                        type: object
                      gracePeriodSeconds:
                        description: GracePeriodSeconds is the longest that the old
                          copy stays, if it goes gracefully. The default is 600.
                        format: int32
                        minimum: 1
                        type: integer
                      purgeMode:
                        default: Gracefully
                        description: PurgeMode says when the old copy goes. The default
                          is Gracefully.
                        enum:
                        - Gracefully
                        - Directly
                        - Never
                        - Graciously
                        - Immediately
                        - ""
                        type: string
                      statePreservation:
                        description: StatePreservation is accepted, and reported as
                          having no effect.
                        properties:
                          rules:
                            description: Rules name the values.
                            items:
                              description: StatePreservationRule names one value.
                              properties:
                                aliasLabelName:
                                  description: AliasLabelName is the label that takes
                                    it.
                                  minLength: 1
                                  type: string
                                jsonPath:
                                  description: JSONPath finds it in the status.
                                  minLength: 1
                                  type: string
                              required:
                              - aliasLabelName
                              - jsonPath
                              type: object
                            maxItems: 1000
                            type: array
                        required:
                        - rules
                        type: object
                    required:
                    - decisionConditions
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .gracePeriodSeconds
                      message: is only for purgeMode Gracefully
                      rule: '!has(self.gracePeriodSeconds) || !(self.purgeMode in
                        [''Directly'', ''Immediately'', ''Never''])'
                  cluster:
                    description: Cluster evicts from a cluster that has not been ready
                      for 300 s, and says how NoExecute taints evict.
                    properties:
                      purgeMode:
                        default: Gracefully
                        description: PurgeMode is Gracefully, the default, or Directly.
                        enum:
                        - Gracefully
                        - Directly
                        - Graciously
                        - Immediately
                        - ""
                        type: string
                      statePreservation:
                        description: StatePreservation is accepted, and reported as
                          having no effect.
                        properties:
                          rules:
                            description: Rules name the values.
                            items:
                              description: StatePreservationRule names one value.
                              properties:
                                aliasLabelName:
                                  description: AliasLabelName is the label that takes
                                    it.
                                  minLength: 1
                                  type: string
                                jsonPath:
                                  description: JSONPath finds it in the status.
                                  minLength: 1
                                  type: string
                              required:
                              - aliasLabelName
                              - jsonPath
                              type: object
                            maxItems: 1000
                            type: array
                        required:
                        - rules
                        type: object
                    type: object
                type: object
              placement:
                description: Placement chooses the clusters. The default is all.
                properties:
                  clusterAffinities:
                    description: ClusterAffinities are tried in order, and the first
                      that works is used alone.
                    items:
                      description: ClusterAffinityTerm is one choice of candidates.
                      properties:
                        affinityName:
                          description: AffinityName is unique in the list.
                          maxLength: 32
                          minLength: 1
                          type: string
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
                          description: LabelSelector selects by the labels of the
                            KubernetesCluster.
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
                        overflowAffinities:
                          description: OverflowAffinities is accepted, and reported
                            as having no effect.
                          items:
                            description: OverflowAffinity is where Karmada sends what
                              a term has no room for.
                            properties:
                              affinityName:
                                description: AffinityName names it.
                                maxLength: 32
                                minLength: 1
                                type: string
                              clusterNames:
                                description: ClusterNames, unless empty, are the only
                                  ones that may be selected.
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
                                description: FieldSelector selects by provider, region
                                  or zone.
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
                                          description: The label key that the selector
                                            applies to.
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
                                description: LabelSelector selects by the labels of
                                  the KubernetesCluster.
                                properties:
                                  matchExpressions:
                                    description: matchExpressions is a list of label
                                      selector requirements. The requirements are
                                      ANDed.
                                    items:
                                      description: |-
                                        A label selector requirement is a selector that contains values, a key, and an operator that
                                        relates the key and values.
                                      properties:
                                        key:
                                          description: key is the label key that the
                                            selector applies to.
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
                            required:
                            - affinityName
                            type: object
                          maxItems: 100
                          type: array
                      required:
                      - affinityName
                      type: object
                    maxItems: 100
                    type: array
                    x-kubernetes-validations:
                    - message: each affinityName must be unique
                      rule: self.all(a, self.exists_one(b, a.affinityName == b.affinityName))
                  clusterAffinity:
                    description: ClusterAffinity selects the candidates. It cannot
                      go with ClusterAffinities.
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
                  clusterTolerations:
                    description: ClusterTolerations let a template go to, and stay
                      on, tainted clusters.
                    items:
                      description: |-
                        The pod this Toleration is attached to tolerates any taint that matches
                        the triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: |-
                            Effect indicates the taint effect to match. Empty means match all taint effects.
                            When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: |-
                            Key is the taint key that the toleration applies to. Empty means match all taint keys.
                            If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                          type: string
                        operator:
                          description: |-
                            Operator represents a key's relationship to the value.
                            Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                            Exists is equivalent to wildcard for value, so that a pod can
                            tolerate all taints of a particular category.
                            Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                          type: string
                        tolerationSeconds:
                          description: |-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                            it is not set, which means tolerate the taint forever (do not evict). Zero and
                            negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: |-
                            Value is the taint value the toleration matches to.
                            If the operator is Exists, the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .operator
                        message: must be Equal or Exists
                        rule: '!has(self.operator) || self.operator in [''Equal'',
                          ''Exists'', '''']'
                      - fieldPath: .effect
                        message: must be NoSchedule, PreferNoSchedule or NoExecute
                        rule: '!has(self.effect) || self.effect in [''NoSchedule'',
                          ''PreferNoSchedule'', ''NoExecute'', '''']'
                    maxItems: 1000
                    type: array
                  replicaScheduling:
                    description: ReplicaScheduling divides the replicas. Without it,
                      each cluster gets all.
                    properties:
                      replicaDivisionPreference:
                        description: ReplicaDivisionPreference is Weighted, the default,
                          or Aggregated for as few clusters as have room.
                        enum:
                        - Weighted
                        - Aggregated
                        - ""
                        type: string
                      replicaSchedulingType:
                        default: Divided
                        description: ReplicaSchedulingType is Divided, the default,
                          or Duplicated.
                        enum:
                        - Divided
                        - Duplicated
                        - ""
                        type: string
                      weightPreference:
                        description: WeightPreference gives the weights. Without it
                          they are equal.
                        properties:
                          dynamicWeight:
                            description: DynamicWeight is AvailableReplicas to weigh
                              by free capacity. It beats the list.
                            enum:
                            - AvailableReplicas
                            - ""
                            type: string
                          staticWeightList:
                            description: StaticWeightList gives a cluster the largest
                              weight of the entries that select it.
                            items:
                              description: StaticWeight weighs some clusters.
                              properties:
                                targetCluster:
                                  description: TargetCluster selects them. The default
                                    is all.
                                  properties:
                                    clusterNames:
                                      description: ClusterNames, unless empty, are
                                        the only ones that may be selected.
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
                                      description: FieldSelector selects by provider,
                                        region or zone.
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
                                                description: The label key that the
                                                  selector applies to.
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
                                              message: must be provider, region or
                                                zone
                                              rule: self.key in ['provider', 'region',
                                                'zone']
                                            - fieldPath: .operator
                                              message: must be In or NotIn
                                              rule: self.operator in ['In', 'NotIn']
                                          type: array
                                      type: object
                                    labelSelector:
                                      description: LabelSelector selects by the labels
                                        of the KubernetesCluster.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list
                                            of label selector requirements. The requirements
                                            are ANDed.
                                          items:
                                            description: |-
                                              A label selector requirement is a selector that contains values, a key, and an operator that
                                              relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key
                                                  that the selector applies to.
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
                                weight:
                                  description: Weight is that of each.
                                  format: int64
                                  minimum: 1
                                  type: integer
                              required:
                              - weight
                              type: object
                            maxItems: 10000
                            type: array
                        type: object
                    type: object
                  spreadConstraints:
                    description: SpreadConstraints bound how many clusters, regions
                      and so on are chosen.
                    items:
                      description: SpreadConstraint bounds the number of groups that
                        the chosen clusters form.
                      properties:
                        maxGroups:
                          description: MaxGroups is the most. 0 is no limit.
                          format: int32
                          minimum: 0
                          type: integer
                        minGroups:
                          default: 1
                          description: MinGroups is the fewest. 0 counts as 1.
                          format: int32
                          minimum: 0
                          type: integer
                        spreadByField:
                          description: SpreadByField groups by a field. The default,
                            without SpreadByLabel, is cluster.
                          enum:
                          - cluster
                          - region
                          - zone
                          - provider
                          - ""
                          type: string
                        spreadByLabel:
                          description: SpreadByLabel groups by the value of a label.
                          maxLength: 317
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .spreadByLabel
                        message: cannot go with spreadByField
                        rule: '!((has(self.spreadByField) && size(self.spreadByField)
                          > 0) && (has(self.spreadByLabel) && size(self.spreadByLabel)
                          > 0))'
                      - fieldPath: .maxGroups
                        message: must be at least minGroups, or 0 for no limit
                        rule: '!has(self.maxGroups) || self.maxGroups == 0 || self.maxGroups
                          >= self.minGroups'
                    maxItems: 100
                    type: array
                    x-kubernetes-validations:
                    - message: 'constraints by field need exactly one with spreadByField:
                        cluster'
                      rule: 'self.filter(c, !(has(c.spreadByLabel) && size(c.spreadByLabel)
                        > 0) && (!has(c.spreadByField) || c.spreadByField in [''cluster'',
                        ''''])).size() == (self.all(c, (has(c.spreadByLabel) && size(c.spreadByLabel)
                        > 0)) ? 0 : 1)'
                    - message: each field may be given once
                      rule: '[''region'', ''zone'', ''provider''].all(f, self.filter(c,
                        has(c.spreadByField) && c.spreadByField == f).size() <= 1)'
                    - message: each label may be given once
                      rule: self.all(a, !(has(a.spreadByLabel) && size(a.spreadByLabel)
                        > 0) || self.exists_one(b, has(b.spreadByLabel) && a.spreadByLabel
                        == b.spreadByLabel))
                  workloadAffinity:
                    description: WorkloadAffinity is accepted, and reported as having
                      no effect.
                    properties:
                      affinity:
                        description: Affinity keeps them together.
                        properties:
                          groupByLabelKey:
                            description: GroupByLabelKey is the label whose value
                              they share.
                            maxLength: 317
                            minLength: 1
                            type: string
                        required:
                        - groupByLabelKey
                        type: object
                      antiAffinity:
                        description: AntiAffinity keeps them apart.
                        properties:
                          groupByLabelKey:
                            description: GroupByLabelKey is the label whose value
                              they share.
                            maxLength: 317
                            minLength: 1
                            type: string
                        required:
                        - groupByLabelKey
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .antiAffinity.groupByLabelKey
                      message: must differ from that of affinity
                      rule: '!has(self.affinity) || !has(self.antiAffinity) || self.affinity.groupByLabelKey
                        != self.antiAffinity.groupByLabelKey'
                type: object
                x-kubernetes-validations:
                - fieldPath: .clusterAffinities
                  message: cannot go with clusterAffinity
                  rule: '!(has(self.clusterAffinity) && (has(self.clusterAffinities)
                    && size(self.clusterAffinities) > 0))'
              preemption:
                default: Never
                description: Preemption is Always for a policy that takes templates
                  from those of lower priority. The default is Never.
                enum:
                - Never
                - Always
                - ""
                type: string
              preserveResourcesOnDeletion:
                description: PreserveResourcesOnDeletion leaves a copy in place, without
                  its marks, when it would be deleted.
                type: boolean
              priority:
                description: Priority decides among the policies that select an unclaimed
                  template. The highest wins.
                format: int32
                type: integer
              propagateDeps:
                description: PropagateDeps also sends the ConfigMaps, Secrets, ServiceAccount
                  and claims that a template refers to.
                type: boolean
              resourceSelectors:
                description: ResourceSelectors select the templates.
                items:
                  description: ResourceSelector selects templates, which are ordinary
                    objects on the hub.
                  properties:
                    apiVersion:
                      description: APIVersion must be the template's exactly, such
                        as "apps/v1".
                      minLength: 1
                      type: string
                    kind:
                      description: Kind is the template's, such as "Deployment".
                      minLength: 1
                      type: string
                    labelSelector:
                      description: LabelSelector selects by labels.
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
                    name:
                      description: Name selects one template. LabelSelector is then
                        ignored.
                      type: string
                    namespace:
                      description: Namespace is, in a namespaced policy, always the
                        policy's own. Otherwise the default is all.
                      type: string
                  required:
                  - apiVersion
                  - kind
                  type: object
                maxItems: 1000
                minItems: 1
                type: array
              schedulePriority:
                description: SchedulePriority is accepted, and reported as having
                  no effect.
                properties:
                  priorityClassName:
                    description: PriorityClassName names the class.
                    minLength: 1
                    type: string
                  priorityClassSource:
                    description: PriorityClassSource is KubePriorityClass.
                    enum:
                    - KubePriorityClass
                    type: string
                required:
                - priorityClassName
                - priorityClassSource
                type: object
              schedulerName:
                default: default-scheduler
                description: SchedulerName is who places the templates. Under another
                  name than the default they are claimed, and left alone. It cannot
                  be changed.
                type: string
                x-kubernetes-validations:
                - message: is immutable
                  rule: self == oldSelf || [self, oldSelf].all(name, name == '' ||
                    name == 'default-scheduler')
              suspension:
                description: Suspension stops creates, updates and repairs.
                properties:
                  dispatching:
                    description: Dispatching suspends all clusters.
                    type: boolean
                  dispatchingOnClusters:
                    description: DispatchingOnClusters suspends some.
                    properties:
                      clusterNames:
                        description: ClusterNames are the names.
                        items:
                          type: string
                        maxItems: 10000
                        type: array
                    type: object
                type: object
                x-kubernetes-validations:
                - fieldPath: .dispatchingOnClusters.clusterNames
                  message: 'cannot go with dispatching: true, which suspends all clusters'
                  rule: '!(has(self.dispatching) && self.dispatching && has(self.dispatchingOnClusters)
                    && (has(self.dispatchingOnClusters.clusterNames) && size(self.dispatchingOnClusters.clusterNames)
                    > 0))'
            required:
            - resourceSelectors
            type: object
            x-kubernetes-validations:
            - fieldPath: .resourceSelectors
              message: preemption Always needs a name in every selector
              rule: self.preemption != 'Always' || self.resourceSelectors.all(s, has(s.name)
                && size(s.name) > 0)
            - fieldPath: .propagateDeps
              message: must be true for failover.application
              rule: '!has(self.failover) || !has(self.failover.application) || (has(self.propagateDeps)
                && self.propagateDeps) || self.resourceSelectors.exists(s, s.apiVersion
                == ''multicluster.x-k8s.io/v1alpha1'' && s.kind == ''ServiceImport'')'
          status:
            description: PolicyStatus says whether a policy takes effect. Each template's
              Placement has the details.
            properties:
              applied:
                description: Applied counts the claimed ones whose copies are all
                  as they should be. One with a copy that is refused, or cannot be
                  read, does not count.
                format: int32
                type: integer
              claimed:
                description: Claimed counts those that a propagation policy has claimed,
                  or that an override policy has a rule for on one of their clusters.
                format: int32
                type: integer
              conditions:
                description: Conditions are Valid, Effective, Matched, Satisfied and,
                  for a propagation policy, Healthy.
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
              lastValid:
                description: LastValid is the spec in force. It holds through an edit
                  that is not valid.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              matched:
                description: Matched counts the templates that it selects. An override
                  policy counts only those that are placed.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
