---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: placements.placement.skein.dev
spec:
  group: placement.skein.dev
  names:
    categories:
    - skein
    kind: Placement
    listKind: PlacementList
    plural: placements
    shortNames:
    - plc
    singular: placement
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.policy.name
      name: Policy
      type: string
    - jsonPath: .status.summary
      name: Clusters
      type: string
    - jsonPath: .status.ready
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Scheduled")].reason
      name: Scheduled
      type: string
    - jsonPath: .status.conditions[?(@.type=="Applied")].reason
      name: Applied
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
        description: |-
          Placement is skein's record of one template. skein alone writes it, and needs it to remove the copies.
          It is in the template's namespace or, if that has none, in the one of the cluster Secrets.
          It moves to the latter when the template is deleted and only clusters that have left still have a copy.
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
            description: PlacementSpec names the template.
            properties:
              apiVersion:
                description: APIVersion is the one in which the template is read and
                  copied.
                type: string
              kind:
                description: Kind is the template's.
                type: string
              name:
                description: Name is the template's.
                type: string
              namespace:
                description: Namespace is that of a deleted template, whose Placement
                  has moved out of it.
                type: string
            required:
            - apiVersion
            - kind
            - name
            type: object
          status:
            description: PlacementStatus is the decision about a template, and its
              outcome.
            properties:
              affinity:
                description: Affinity is the term of clusterAffinities that is in
                  use.
                type: string
              basis:
                description: Basis is what the decision rests on, so that the next
                  can tell what has changed.
                properties:
                  adoptingKarmada:
                    description: AdoptingKarmada is set while a placement that began
                      under --adopt-karmada is not fully applied. Its adoption goes
                      on without the flag.
                    type: boolean
                  awaitedPolicy:
                    description: AwaitedPolicy is the UID and generation of a lazy
                      policy that the template's next edit puts in force.
                    type: string
                  edit:
                    description: Edit changes with each edit of the template.
                    type: string
                  formerUID:
                    description: FormerUID is the one that a Job or a Pod had before
                      it was restored, and that its copies may still have.
                    type: string
                  overwrite:
                    description: Overwrite is whether an object that skein did not
                      make is taken over.
                    type: boolean
                  placement:
                    description: Placement is a digest of the placement rules that
                      were last met.
                    type: string
                  preserve:
                    description: Preserve is whether a copy stays when it would be
                      deleted.
                    type: boolean
                  refusedBy:
                    description: RefusedBy names the quota that the template exceeds,
                      if there is one.
                    type: string
                  replicas:
                    description: Replicas is the total that was last placed.
                    format: int32
                    type: integer
                  replicasPath:
                    description: ReplicasPath is where a custom workload has its replicas.
                    type: string
                  request:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Request is that of one replica.
                    type: object
                  reschedule:
                    description: Reschedule is a digest of the annotations that ask
                      for a fresh placement.
                    type: string
                  restored:
                    description: Restored is set while a Placement from a backup waits
                      for the objects that it was made from.
                    type: boolean
                  rules:
                    description: Rules is the version of the placement rules in use.
                      It is unset for those of v0.1.0.
                    format: int32
                    type: integer
                  runsPods:
                    description: RunsPods is whether a custom kind has Pod templates.
                    type: boolean
                  spec:
                    description: Spec is the policy in force, without its selectors.
                      A lazy or invalid edit of the policy leaves it as it is.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  uid:
                    description: UID is the template's.
                    type: string
                  unselectedKarmadaClusters:
                    description: UnselectedKarmadaClusters have Karmada's copy, though
                      the policy does not select them. The placement waits for them
                      after a restart too.
                    items:
                      type: string
                    type: array
                type: object
              clusters:
                description: Clusters have a copy, are to get one or had one, and
                  are sorted by name.
                items:
                  description: Copy is the template on one cluster.
                  properties:
                    completions:
                      description: Completions is the cluster's share of a divided
                        Job's. It never changes.
                      format: int32
                      type: integer
                    countsAsHealthy:
                      description: CountsAsHealthy is set if a copy that is not healthy
                        still counts as such for moves and failover, as a failed Job
                        does.
                      type: boolean
                    desiredReplicas:
                      description: DesiredReplicas is what the member's copy of a
                        workload asks for, after overrides. It is unset while the
                        copy cannot be read.
                      format: int32
                      type: integer
                    eviction:
                      description: Eviction is set from a copy's eviction until it
                        has gone.
                      properties:
                        application:
                          description: Application is whether the workload has failed
                            there.
                          type: boolean
                        deadline:
                          description: Deadline is the end of the grace period.
                          format: date-time
                          type: string
                        purgeMode:
                          description: PurgeMode is Gracefully, Directly or Never.
                          type: string
                        reason:
                          description: Reason says why the copy is to go.
                          type: string
                        successor:
                          description: Successor is the cluster that takes over a
                            Job's or a Pod's work, unless that is found to have ended.
                          type: string
                      required:
                      - purgeMode
                      - reason
                      type: object
                    finished:
                      description: Finished is Complete or Failed, for a Job or a
                        Pod that has ended on the cluster, and Unknown if it was deleted
                        there before that was seen. It is not run again.
                      type: string
                    formerRole:
                      description: FormerRole is the one that it gets back if it returns,
                        unless its work has been given to another.
                      type: string
                    healthMessage:
                      description: HealthMessage explains HealthReason, for the first
                        100 clusters that have one. It may quote the member.
                      type: string
                    healthReason:
                      description: HealthReason says in one word why the copy is not
                        healthy, such as ImagePullBackOff, QuotaExceeded or MissingDependency.
                      type: string
                    healthy:
                      description: Healthy is unset while that is not known.
                      type: boolean
                    leftAt:
                      description: LeftAt is when the cluster left the fleet. It is
                        remembered for a week.
                      format: date-time
                      type: string
                    message:
                      description: Message explains the state.
                      type: string
                    name:
                      description: Name is the cluster's.
                      type: string
                    preserve:
                      description: Preserve is whether a dependency's copy stays when
                        it would be deleted.
                      type: boolean
                    raiseTo:
                      description: RaiseTo is what a copy whose member chooses the
                        replicas is raised to, while it takes over those of another.
                      format: int32
                      type: integer
                    readyReplicas:
                      description: ReadyReplicas is how many of those are ready. It
                        is unset while that is not known.
                      format: int32
                      type: integer
                    record:
                      description: Record is the UID of the KubernetesCluster whose
                        labels and spec the copy was made by, if that had any.
                      type: string
                    replicas:
                      description: Replicas is the cluster's share, for a kind that
                        has replicas. Where the member chooses them, it is what the
                        copy has.
                      format: int32
                      type: integer
                    role:
                      description: Role is Placed, Dependency, Evicted, Retained,
                        Removing or Avoided.
                      type: string
                    scalingReverted:
                      description: ScalingReverted is set while something on the member,
                        such as an autoscaler, keeps scaling the copy, and skein keeps
                        undoing that.
                      type: boolean
                    started:
                      description: Started is set once a Job or a Pod has been seen
                        on the cluster.
                      type: boolean
                    state:
                      description: State is Pending, Applied, Waiting, Suspended,
                        Held, Conflict, Forbidden, OverrideFailed, Failed or Unreachable.
                      type: string
                    taintedSince:
                      description: TaintedSince stands in for the timeAdded of NoExecute
                        taints that have none.
                      format: date-time
                      type: string
                    takesOver:
                      description: TakesOver is set while a copy that has been evicted
                        waits for this one.
                      type: boolean
                    unhealthySince:
                      description: UnhealthySince starts the clock of application
                        failover.
                      format: date-time
                      type: string
                    usage:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: Usage is what the copy counts against quotas, if
                        overrides change its replicas or its requests.
                      type: object
                  required:
                  - name
                  - role
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: Conditions are Scheduled, Applied, Healthy and MembersOnly.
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
                x-kubernetes-list-type: atomic
              dependencies:
                description: Dependencies, in the template's namespace, go where it
                  goes.
                items:
                  description: Reference names a policy or a dependency.
                  properties:
                    kind:
                      description: Kind is the object's.
                      type: string
                    name:
                      description: Name is the object's.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              missingDependencies:
                description: MissingDependencies are the dependencies that the hub
                  lacks, and that the template does not mark as optional. A member
                  may have its own.
                items:
                  description: Reference names a policy or a dependency.
                  properties:
                    kind:
                      description: Kind is the object's.
                      type: string
                    name:
                      description: Name is the object's.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              notes:
                description: Notes tell of what may surprise, such as an override
                  that changes nothing.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              overrides:
                description: Overrides have a rule for one of the clusters.
                items:
                  description: Reference names a policy or a dependency.
                  properties:
                    kind:
                      description: Kind is the object's.
                      type: string
                    name:
                      description: Name is the object's.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              policy:
                description: Policy has claimed the template, or is the quota that
                  it stands for. It is unset for an orphan and a mere dependency.
                properties:
                  kind:
                    description: Kind is the object's.
                    type: string
                  name:
                    description: Name is the object's.
                    type: string
                required:
                - kind
                - name
                type: object
              ready:
                description: Ready has a workload's ready and desired replicas over
                  all chosen clusters, as in 5/8. A cluster that cannot be read has
                  none ready.
                type: string
              rejected:
                description: Rejected says why other clusters were left out.
                items:
                  description: Rejection is the clusters that were left out for one
                    reason.
                  properties:
                    clusters:
                      description: Clusters are the first few.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    count:
                      description: Count is the number of clusters.
                      format: int32
                      type: integer
                    reason:
                      description: Reason is the reason.
                      type: string
                  required:
                  - clusters
                  - count
                  - reason
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              rule:
                description: Rule sums up how the policy in force chooses clusters,
                  and what it gives them.
                type: string
              summary:
                description: Summary lists the first clusters, with their replicas.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
