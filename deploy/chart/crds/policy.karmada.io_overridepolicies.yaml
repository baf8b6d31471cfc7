---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: overridepolicies.policy.karmada.io
spec:
  group: policy.karmada.io
  names:
    categories:
    - skein
    kind: OverridePolicy
    listKind: OverridePolicyList
    plural: overridepolicies
    shortNames:
    - op
    singular: overridepolicy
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
        description: OverridePolicy changes the copies of templates in its own namespace,
          after all ClusterOverridePolicies.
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
            description: OverrideSpec says which copies change, and how. Policies
              run from the loosest selector to the most specific, and then by name.
            properties:
              overrideRules:
                description: OverrideRules run in order, each on the clusters that
                  it selects.
                items:
                  description: OverrideRule changes the copies on some clusters.
                  properties:
                    overriders:
                      description: Overriders are the changes.
                      properties:
                        annotationsOverrider:
                          description: AnnotationsOverrider changes the object's own
                            annotations.
                          items:
                            description: LabelAnnotationOverrider changes labels or
                              annotations.
                            properties:
                              operator:
                                description: Operator is add to set the keys, or replace
                                  or remove for those that exist.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              value:
                                additionalProperties:
                                  type: string
                                description: Value holds the keys and their values.
                                type: object
                            required:
                            - operator
                            type: object
                          maxItems: 1000
                          type: array
                        argsOverrider:
                          description: ArgsOverrider changes containers' arguments.
                          items:
                            description: CommandArgsOverrider changes a container's
                              command or arguments.
                            properties:
                              containerName:
                                description: ContainerName names the container.
                                minLength: 1
                                type: string
                              operator:
                                description: Operator is add to append the values,
                                  or remove.
                                enum:
                                - add
                                - remove
                                - replace
                                pattern: ^(add|remove)$
                                type: string
                              value:
                                description: Value holds whole items.
                                items:
                                  type: string
                                type: array
                            required:
                            - containerName
                            - operator
                            type: object
                          maxItems: 1000
                          type: array
                        commandOverrider:
                          description: CommandOverrider changes containers' commands.
                          items:
                            description: CommandArgsOverrider changes a container's
                              command or arguments.
                            properties:
                              containerName:
                                description: ContainerName names the container.
                                minLength: 1
                                type: string
                              operator:
                                description: Operator is add to append the values,
                                  or remove.
                                enum:
                                - add
                                - remove
                                - replace
                                pattern: ^(add|remove)$
                                type: string
                              value:
                                description: Value holds whole items.
                                items:
                                  type: string
                                type: array
                            required:
                            - containerName
                            - operator
                            type: object
                          maxItems: 1000
                          type: array
                        fieldOverrider:
                          description: FieldOverrider patches JSON or YAML that is
                            held in a string.
                          items:
                            description: FieldOverrider patches a document in a string.
                              It has one of JSON and YAML.
                            properties:
                              fieldPath:
                                description: FieldPath is a JSON pointer to the string.
                                pattern: ^/([^~]|~[01])*$
                                type: string
                              json:
                                description: JSON patches it as JSON.
                                items:
                                  description: FieldPatch is one operation on a document.
                                  properties:
                                    operator:
                                      description: Operator is as in a JSON patch.
                                      enum:
                                      - add
                                      - remove
                                      - replace
                                      type: string
                                    subPath:
                                      description: SubPath is a JSON pointer into
                                        it.
                                      pattern: ^/([^~]|~[01])*$
                                      type: string
                                    value:
                                      description: Value is any JSON. It is required
                                        for add and replace, and forbidden for remove.
                                      x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - operator
                                  - subPath
                                  type: object
                                maxItems: 1000
                                type: array
                              yaml:
                                description: YAML patches it as YAML, which loses
                                  its comments and the order of its keys.
                                items:
                                  description: FieldPatch is one operation on a document.
                                  properties:
                                    operator:
                                      description: Operator is as in a JSON patch.
                                      enum:
                                      - add
                                      - remove
                                      - replace
                                      type: string
                                    subPath:
                                      description: SubPath is a JSON pointer into
                                        it.
                                      pattern: ^/([^~]|~[01])*$
                                      type: string
                                    value:
                                      description: Value is any JSON. It is required
                                        for add and replace, and forbidden for remove.
                                      x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - operator
                                  - subPath
                                  type: object
                                maxItems: 1000
                                type: array
                            required:
                            - fieldPath
                            type: object
                            x-kubernetes-validations:
                            - message: give exactly one of json and yaml
                              rule: (has(self.json) && size(self.json) > 0) != (has(self.yaml)
                                && size(self.yaml) > 0)
                          maxItems: 100
                          type: array
                        imageOverrider:
                          description: ImageOverrider changes parts of image names.
                          items:
                            description: ImageOverrider changes one part of images.
                            properties:
                              component:
                                description: Component is the part.
                                enum:
                                - Registry
                                - Repository
                                - Tag
                                type: string
                              operator:
                                description: Operator is add to append to the part,
                                  remove or replace.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              predicate:
                                description: Predicate points at one image. The default
                                  is those of a workload's containers, but not of
                                  its init containers.
                                properties:
                                  path:
                                    description: Path is a JSON pointer.
                                    pattern: ^/([^~]|~[01])*$
                                    type: string
                                required:
                                - path
                                type: object
                              value:
                                description: Value is for add and replace.
                                type: string
                            required:
                            - component
                            - operator
                            type: object
                          maxItems: 1000
                          type: array
                        labelsOverrider:
                          description: LabelsOverrider changes the object's own labels.
                          items:
                            description: LabelAnnotationOverrider changes labels or
                              annotations.
                            properties:
                              operator:
                                description: Operator is add to set the keys, or replace
                                  or remove for those that exist.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              value:
                                additionalProperties:
                                  type: string
                                description: Value holds the keys and their values.
                                type: object
                            required:
                            - operator
                            type: object
                          maxItems: 1000
                          type: array
                        plaintext:
                          description: Plaintext is a JSON patch.
                          items:
                            description: PlaintextOverrider is one operation of a
                              JSON patch.
                            properties:
                              operator:
                                description: Operator is the operation.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              path:
                                description: Path is a JSON pointer.
                                pattern: ^/([^~]|~[01])*$
                                type: string
                              value:
                                description: Value is any JSON. The default is null.
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - operator
                            - path
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: .path
                              message: an override cannot change apiVersion, kind,
                                metadata.name or metadata.namespace
                              rule: '!(self.path in [''/apiVersion'', ''/kind'', ''/metadata'',
                                ''/metadata/name'', ''/metadata/namespace''])'
                          type: array
                      type: object
                    targetCluster:
                      description: TargetCluster selects them. The default is all.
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
                      type: object
                  type: object
                maxItems: 1000
                type: array
              overriders:
                description: Overriders goes with TargetCluster.
                properties:
                  annotationsOverrider:
                    description: AnnotationsOverrider changes the object's own annotations.
                    items:
                      description: LabelAnnotationOverrider changes labels or annotations.
                      properties:
                        operator:
                          description: Operator is add to set the keys, or replace
                            or remove for those that exist.
                          enum:
                          - add
                          - remove
                          - replace
                          type: string
                        value:
                          additionalProperties:
                            type: string
                          description: Value holds the keys and their values.
                          type: object
                      required:
                      - operator
                      type: object
                    maxItems: 1000
                    type: array
                  argsOverrider:
                    description: ArgsOverrider changes containers' arguments.
                    items:
                      description: CommandArgsOverrider changes a container's command
                        or arguments.
                      properties:
                        containerName:
                          description: ContainerName names the container.
                          minLength: 1
                          type: string
                        operator:
                          description: Operator is add to append the values, or remove.
                          enum:
                          - add
                          - remove
                          - replace
                          pattern: ^(add|remove)$
                          type: string
                        value:
                          description: Value holds whole items.
                          items:
                            type: string
                          type: array
                      required:
                      - containerName
                      - operator
                      type: object
                    maxItems: 1000
                    type: array
                  commandOverrider:
                    description: CommandOverrider changes containers' commands.
                    items:
                      description: CommandArgsOverrider changes a container's command
                        or arguments.
                      properties:
                        containerName:
                          description: ContainerName names the container.
                          minLength: 1
                          type: string
                        operator:
                          description: Operator is add to append the values, or remove.
                          enum:
                          - add
                          - remove
                          - replace
                          pattern: ^(add|remove)$
                          type: string
                        value:
                          description: Value holds whole items.
                          items:
                            type: string
                          type: array
                      required:
                      - containerName
                      - operator
                      type: object
                    maxItems: 1000
                    type: array
                  fieldOverrider:
                    description: FieldOverrider patches JSON or YAML that is held
                      in a string.
                    items:
                      description: FieldOverrider patches a document in a string.
                        It has one of JSON and YAML.
                      properties:
                        fieldPath:
                          description: FieldPath is a JSON pointer to the string.
                          pattern: ^/([^~]|~[01])*$
                          type: string
                        json:
                          description: JSON patches it as JSON.
                          items:
                            description: FieldPatch is one operation on a document.
                            properties:
                              operator:
                                description: Operator is as in a JSON patch.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              subPath:
                                description: SubPath is a JSON pointer into it.
                                pattern: ^/([^~]|~[01])*$
                                type: string
                              value:
                                description: Value is any JSON. It is required for
                                  add and replace, and forbidden for remove.
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - operator
                            - subPath
                            type: object
                          maxItems: 1000
                          type: array
                        yaml:
                          description: YAML patches it as YAML, which loses its comments
                            and the order of its keys.
                          items:
                            description: FieldPatch is one operation on a document.
                            properties:
                              operator:
                                description: Operator is as in a JSON patch.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              subPath:
                                description: SubPath is a JSON pointer into it.
                                pattern: ^/([^~]|~[01])*$
                                type: string
                              value:
                                description: Value is any JSON. It is required for
                                  add and replace, and forbidden for remove.
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - operator
                            - subPath
                            type: object
                          maxItems: 1000
                          type: array
                      required:
                      - fieldPath
                      type: object
                      x-kubernetes-validations:
                      - message: give exactly one of json and yaml
                        rule: (has(self.json) && size(self.json) > 0) != (has(self.yaml)
                          && size(self.yaml) > 0)
                    maxItems: 100
                    type: array
                  imageOverrider:
                    description: ImageOverrider changes parts of image names.
                    items:
                      description: ImageOverrider changes one part of images.
                      properties:
                        component:
                          description: Component is the part.
                          enum:
                          - Registry
                          - Repository
                          - Tag
                          type: string
                        operator:
                          description: Operator is add to append to the part, remove
                            or replace.
                          enum:
                          - add
                          - remove
                          - replace
                          type: string
                        predicate:
                          description: Predicate points at one image. The default
                            is those of a workload's containers, but not of its init
                            containers.
                          properties:
                            path:
                              description: Path is a JSON pointer.
                              pattern: ^/([^~]|~[01])*$
                              type: string
                          required:
                          - path
                          type: object
                        value:
                          description: Value is for add and replace.
                          type: string
                      required:
                      - component
                      - operator
                      type: object
                    maxItems: 1000
                    type: array
                  labelsOverrider:
                    description: LabelsOverrider changes the object's own labels.
                    items:
                      description: LabelAnnotationOverrider changes labels or annotations.
                      properties:
                        operator:
                          description: Operator is add to set the keys, or replace
                            or remove for those that exist.
                          enum:
                          - add
                          - remove
                          - replace
                          type: string
                        value:
                          additionalProperties:
                            type: string
                          description: Value holds the keys and their values.
                          type: object
                      required:
                      - operator
                      type: object
                    maxItems: 1000
                    type: array
                  plaintext:
                    description: Plaintext is a JSON patch.
                    items:
                      description: PlaintextOverrider is one operation of a JSON patch.
                      properties:
                        operator:
                          description: Operator is the operation.
                          enum:
                          - add
                          - remove
                          - replace
                          type: string
                        path:
                          description: Path is a JSON pointer.
                          pattern: ^/([^~]|~[01])*$
                          type: string
                        value:
                          description: Value is any JSON. The default is null.
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - operator
                      - path
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .path
                        message: an override cannot change apiVersion, kind, metadata.name
                          or metadata.namespace
                        rule: '!(self.path in [''/apiVersion'', ''/kind'', ''/metadata'',
                          ''/metadata/name'', ''/metadata/namespace''])'
                    type: array
                type: object
              resourceSelectors:
                description: ResourceSelectors select the templates. The default is
                  all.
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
                type: array
              targetCluster:
                description: TargetCluster and Overriders are an older way to write
                  one rule. They cannot go with OverrideRules.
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
            type: object
            x-kubernetes-validations:
            - fieldPath: .targetCluster
              message: 'cannot go with overrideRules: move it into a rule'
              rule: '!((has(self.overrideRules) && size(self.overrideRules) > 0) &&
                has(self.targetCluster))'
            - fieldPath: .overriders
              message: 'cannot go with overrideRules: move it into a rule'
              rule: '!((has(self.overrideRules) && size(self.overrideRules) > 0) &&
                has(self.overriders) && ((has(self.overriders.imageOverrider) && size(self.overriders.imageOverrider)
                > 0) || (has(self.overriders.commandOverrider) && size(self.overriders.commandOverrider)
                > 0) || (has(self.overriders.argsOverrider) && size(self.overriders.argsOverrider)
                > 0) || (has(self.overriders.labelsOverrider) && size(self.overriders.labelsOverrider)
                > 0) || (has(self.overriders.annotationsOverrider) && size(self.overriders.annotationsOverrider)
                > 0) || (has(self.overriders.fieldOverrider) && size(self.overriders.fieldOverrider)
                > 0) || (has(self.overriders.plaintext) && size(self.overriders.plaintext)
                > 0)))'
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
