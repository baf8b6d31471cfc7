---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: customresourceprojections.crisp.kubecrisp.io
spec:
  group: crisp.kubecrisp.io
  names:
    kind: CustomResourceProjection
    listKind: CustomResourceProjectionList
    plural: customresourceprojections
    shortNames:
    - crp
    - crps
    singular: customresourceprojection
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.resource.plural
      name: Resource
      type: string
    - jsonPath: .spec.resource.group
      name: Group
      type: string
    - jsonPath: .spec.dataSource.driver
      name: Driver
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: CustomResourceProjection serves the rows of a SQL query as a
          Kubernetes resource.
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
            description: ProjectionSpec says where the rows are, what they are served
              as, and how the one becomes the other.
            properties:
              cacheTTL:
                description: CacheTTL is how long the result of a get or a list is
                  reused. By default it is not.
                type: string
              dataSource:
                description: DataSource is the database.
                properties:
                  auth:
                    description: Auth is not supported.
                    properties:
                      options:
                        additionalProperties:
                          type: string
                        type: object
                      provider:
                        type: string
                    required:
                    - provider
                    type: object
                  connMaxIdleTime:
                    description: ConnMaxIdleTime has no limit by default.
                    type: string
                  connMaxLifetime:
                    description: ConnMaxLifetime is 30m by default.
                    type: string
                  driver:
                    description: Driver is postgres, cockroach, mysql or sqlite.
                    type: string
                  dsnKey:
                    description: DSNKey is its key in the Secret, "dsn" by default.
                    type: string
                  keepAliveInterval:
                    description: KeepAliveInterval is how often idle connections are
                      pinged, 30s by default. 0s turns that off.
                    type: string
                  maxConcurrentQueries:
                    description: MaxConcurrentQueries is MaxOpenConns by default,
                      and 0 for no limit. A request waits 1s for its turn, and then
                      gets 429.
                    format: int32
                    type: integer
                  maxIdleConns:
                    description: MaxIdleConns is MaxOpenConns by default.
                    format: int32
                    type: integer
                  maxOpenConns:
                    description: MaxOpenConns is 10 by default. The server may cap
                      it.
                    format: int32
                    type: integer
                  preparedStatements:
                    description: PreparedStatements is true by default. Turn it off
                      behind a pooler in transaction mode.
                    type: boolean
                  readDsnKey:
                    description: ReadDSNKey is not supported.
                    type: string
                  readSecretRef:
                    description: ReadSecretRef is not supported.
                    properties:
                      name:
                        type: string
                      namespace:
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                  secretRef:
                    description: SecretRef names the Secret that holds the DSN.
                    properties:
                      name:
                        type: string
                      namespace:
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                  sessionVariables:
                    description: SessionVariables are not supported.
                    items:
                      description: SessionVariable is not supported.
                      properties:
                        from:
                          description: ParameterSource says where a declared parameter
                            gets its value.
                          type: string
                        name:
                          type: string
                        value:
                          type: string
                      required:
                      - from
                      - name
                      type: object
                    type: array
                  statementTimeout:
                    description: StatementTimeout is not supported.
                    type: boolean
                required:
                - driver
                - secretRef
                type: object
              mapping:
                description: Mapping turns a row into an object, and back.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations has a column for each key.
                    type: object
                  annotationsFrom:
                    description: AnnotationsFrom holds the other annotations, as a
                      JSON object.
                    type: string
                  creationTimestamp:
                    type: string
                  deletionTimestamp:
                    type: string
                  fields:
                    description: Fields are the rest of the object.
                    items:
                      description: Field puts a column into the object.
                      properties:
                        column:
                          type: string
                        omitEmpty:
                          description: OmitEmpty leaves the field out for NULL, which
                            otherwise gives null.
                          type: boolean
                        path:
                          description: Path is such as spec.customer, with no leading
                            dot.
                          type: string
                        type:
                          description: Type is string, the default, or integer, number,
                            boolean, timestamp or json.
                          type: string
                      required:
                      - column
                      - path
                      type: object
                    type: array
                  finalizers:
                    description: Finalizers holds a JSON array. It needs DeletionTimestamp,
                      and the queries update and markDeleted.
                    type: string
                  generation:
                    type: string
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels has a column for each key.
                    type: object
                  labelsFrom:
                    description: LabelsFrom holds the other labels, as a JSON object.
                    type: string
                  managedFields:
                    description: ManagedFields is not supported.
                    type: string
                  name:
                    description: Name holds a DNS subdomain. Give either it or NameColumns.
                    type: string
                  nameColumns:
                    description: NameColumns are joined into the name.
                    items:
                      type: string
                    type: array
                  nameSeparator:
                    description: NameSeparator stands between them, and in none of
                      them. It is "-" by default.
                    type: string
                  namespace:
                    description: Namespace is required for a namespaced resource.
                    type: string
                  onUnmappableRow:
                    description: OnUnmappableRow is Skip, the default, or Fail.
                    type: string
                  ownerReferences:
                    description: OwnerReferences holds a JSON array.
                    type: string
                  resourceVersion:
                    description: ResourceVersion must change with every write to the
                      row.
                    type: string
                  uid:
                    description: UID is derived from the kind, the name and the creation
                      time if it is not mapped.
                    type: string
                type: object
              namespaceDeletionPolicy:
                description: NamespaceDeletionPolicy says what becomes of the rows
                  of a namespace that is deleted. It is Retain by default.
                enum:
                - Retain
                - Delete
                type: string
              queries:
                description: Queries has the SQL for each verb. A verb with none is
                  not served.
                properties:
                  count:
                    description: Count returns the number of rows that List has in
                      all. It gives a page its remainingItemCount.
                    properties:
                      keysetColumn:
                        description: KeysetColumn is the column that List orders by
                          and compares with :after. It is the name column by default.
                        type: string
                      maxBytes:
                        anyOf:
                        - type: integer
                        - type: string
                        description: MaxBytes is 64Mi by default. It bounds a result
                          as MaxRows does.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      maxRows:
                        description: MaxRows is 5000 by default. A larger result is
                          read in pages if the SQL can page, and otherwise fails.
                        format: int32
                        type: integer
                      parameters:
                        description: Parameters are added to the built-in ones.
                        items:
                          description: Parameter declares a parameter of one query.
                          properties:
                            from:
                              description: From is Value, Field, LabelSelector, RequestNamespace,
                                RequestName, RequestUser, RequestUserUID, RequestUserGroups
                                or RequestUserExtra.
                              type: string
                            name:
                              type: string
                            path:
                              description: 'Path is in the object that is written,
                                for From: Field.'
                              type: string
                            type:
                              description: Type is that of Value or of the field.
                              type: string
                            value:
                              description: 'Value is the constant, for From: Value.'
                              type: string
                          required:
                          - from
                          - name
                          type: object
                        type: array
                      resultFormat:
                        description: ResultFormat is not supported, but for its default,
                          Rows.
                        type: string
                      sql:
                        description: SQL is one statement.
                        type: string
                      statements:
                        description: Statements take the place of SQL in a write,
                          and run in one transaction.
                        items:
                          type: string
                        type: array
                      timeout:
                        description: Timeout is 10s by default.
                        type: string
                    type: object
                  create:
                    description: Query is SQL with parameters such as :name. Their
                      values are bound, and never written into the text.
                    properties:
                      keysetColumn:
                        description: KeysetColumn is the column that List orders by
                          and compares with :after. It is the name column by default.
                        type: string
                      maxBytes:
                        anyOf:
                        - type: integer
                        - type: string
                        description: MaxBytes is 64Mi by default. It bounds a result
                          as MaxRows does.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      maxRows:
                        description: MaxRows is 5000 by default. A larger result is
                          read in pages if the SQL can page, and otherwise fails.
                        format: int32
                        type: integer
                      parameters:
                        description: Parameters are added to the built-in ones.
                        items:
                          description: Parameter declares a parameter of one query.
                          properties:
                            from:
                              description: From is Value, Field, LabelSelector, RequestNamespace,
                                RequestName, RequestUser, RequestUserUID, RequestUserGroups
                                or RequestUserExtra.
                              type: string
                            name:
                              type: string
                            path:
                              description: 'Path is in the object that is written,
                                for From: Field.'
                              type: string
                            type:
                              description: Type is that of Value or of the field.
                              type: string
                            value:
                              description: 'Value is the constant, for From: Value.'
                              type: string
                          required:
                          - from
                          - name
                          type: object
                        type: array
                      resultFormat:
                        description: ResultFormat is not supported, but for its default,
                          Rows.
                        type: string
                      sql:
                        description: SQL is one statement.
                        type: string
                      statements:
                        description: Statements take the place of SQL in a write,
                          and run in one transaction.
                        items:
                          type: string
                        type: array
                      timeout:
                        description: Timeout is 10s by default.
                        type: string
                    type: object
                  delete:
                    description: Delete also serves deletecollection.
                    properties:
                      keysetColumn:
                        description: KeysetColumn is the column that List orders by
                          and compares with :after. It is the name column by default.
                        type: string
                      maxBytes:
                        anyOf:
                        - type: integer
                        - type: string
                        description: MaxBytes is 64Mi by default. It bounds a result
                          as MaxRows does.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      maxRows:
                        description: MaxRows is 5000 by default. A larger result is
                          read in pages if the SQL can page, and otherwise fails.
                        format: int32
                        type: integer
                      parameters:
                        description: Parameters are added to the built-in ones.
                        items:
                          description: Parameter declares a parameter of one query.
                          properties:
                            from:
                              description: From is Value, Field, LabelSelector, RequestNamespace,
                                RequestName, RequestUser, RequestUserUID, RequestUserGroups
                                or RequestUserExtra.
                              type: string
                            name:
                              type: string
                            path:
                              description: 'Path is in the object that is written,
                                for From: Field.'
                              type: string
                            type:
                              description: Type is that of Value or of the field.
                              type: string
                            value:
                              description: 'Value is the constant, for From: Value.'
                              type: string
                          required:
                          - from
                          - name
                          type: object
                        type: array
                      resultFormat:
                        description: ResultFormat is not supported, but for its default,
                          Rows.
                        type: string
                      sql:
                        description: SQL is one statement.
                        type: string
                      statements:
                        description: Statements take the place of SQL in a write,
                          and run in one transaction.
                        items:
                          type: string
                        type: array
                      timeout:
                        description: Timeout is 10s by default.
                        type: string
                    type: object
                  deleteCollection:
                    description: DeleteCollection is not supported.
                    properties:
                      keysetColumn:
                        description: KeysetColumn is the column that List orders by
                          and compares with :after. It is the name column by default.
                        type: string
                      maxBytes:
                        anyOf:
                        - type: integer
                        - type: string
                        description: MaxBytes is 64Mi by default. It bounds a result
                          as MaxRows does.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      maxRows:
                        description: MaxRows is 5000 by default. A larger result is
                          read in pages if the SQL can page, and otherwise fails.
                        format: int32
                        type: integer
                      parameters:
                        description: Parameters are added to the built-in ones.
                        items:
                          description: Parameter declares a parameter of one query.
                          properties:
                            from:
                              description: From is Value, Field, LabelSelector, RequestNamespace,
                                RequestName, RequestUser, RequestUserUID, RequestUserGroups
                                or RequestUserExtra.
                              type: string
                            name:
                              type: string
                            path:
                              description: 'Path is in the object that is written,
                                for From: Field.'
                              type: string
                            type:
                              description: Type is that of Value or of the field.
                              type: string
                            value:
                              description: 'Value is the constant, for From: Value.'
                              type: string
                          required:
                          - from
                          - name
                          type: object
                        type: array
                      resultFormat:
                        description: ResultFormat is not supported, but for its default,
                          Rows.
                        type: string
                      sql:
                        description: SQL is one statement.
                        type: string
                      statements:
                        description: Statements take the place of SQL in a write,
                          and run in one transaction.
                        items:
                          type: string
                        type: array
                      timeout:
                        description: Timeout is 10s by default.
                        type: string
                    type: object
                  get:
                    description: Get reads one row. Without it, List is searched for
                      the name.
                    properties:
                      keysetColumn:
                        description: KeysetColumn is the column that List orders by
                          and compares with :after. It is the name column by default.
                        type: string
                      maxBytes:
                        anyOf:
                        - type: integer
                        - type: string
                        description: MaxBytes is 64Mi by default. It bounds a result
                          as MaxRows does.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      maxRows:
                        description: MaxRows is 5000 by default. A larger result is
                          read in pages if the SQL can page, and otherwise fails.
                        format: int32
                        type: integer
                      parameters:
                        description: Parameters are added to the built-in ones.
                        items:
                          description: Parameter declares a parameter of one query.
                          properties:
                            from:
                              description: From is Value, Field, LabelSelector, RequestNamespace,
                                RequestName, RequestUser, RequestUserUID, RequestUserGroups
                                or RequestUserExtra.
                              type: string
                            name:
                              type: string
                            path:
                              description: 'Path is in the object that is written,
                                for From: Field.'
                              type: string
                            type:
                              description: Type is that of Value or of the field.
                              type: string
                            value:
                              description: 'Value is the constant, for From: Value.'
                              type: string
                          required:
                          - from
                          - name
                          type: object
                        type: array
                      resultFormat:
                        description: ResultFormat is not supported, but for its default,
                          Rows.
                        type: string
                      sql:
                        description: SQL is one statement.
                        type: string
                      statements:
                        description: Statements take the place of SQL in a write,
                          and run in one transaction.
                        items:
                          type: string
                        type: array
                      timeout:
                        description: Timeout is 10s by default.
                        type: string
                    type: object
                  list:
                    description: List reads the rows of :namespace, or all rows when
                      that is NULL. It pages if it names :after or :offset.
                    properties:
                      keysetColumn:
                        description: KeysetColumn is the column that List orders by
                          and compares with :after. It is the name column by default.
                        type: string
                      maxBytes:
                        anyOf:
                        - type: integer
                        - type: string
                        description: MaxBytes is 64Mi by default. It bounds a result
                          as MaxRows does.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      maxRows:
                        description: MaxRows is 5000 by default. A larger result is
                          read in pages if the SQL can page, and otherwise fails.
                        format: int32
                        type: integer
                      parameters:
                        description: Parameters are added to the built-in ones.
                        items:
                          description: Parameter declares a parameter of one query.
                          properties:
                            from:
                              description: From is Value, Field, LabelSelector, RequestNamespace,
                                RequestName, RequestUser, RequestUserUID, RequestUserGroups
                                or RequestUserExtra.
                              type: string
                            name:
                              type: string
                            path:
                              description: 'Path is in the object that is written,
                                for From: Field.'
                              type: string
                            type:
                              description: Type is that of Value or of the field.
                              type: string
                            value:
                              description: 'Value is the constant, for From: Value.'
                              type: string
                          required:
                          - from
                          - name
                          type: object
                        type: array
                      resultFormat:
                        description: ResultFormat is not supported, but for its default,
                          Rows.
                        type: string
                      sql:
                        description: SQL is one statement.
                        type: string
                      statements:
                        description: Statements take the place of SQL in a write,
                          and run in one transaction.
                        items:
                          type: string
                        type: array
                      timeout:
                        description: Timeout is 10s by default.
                        type: string
                    type: object
                  markDeleted:
                    description: MarkDeleted sets the deletion timestamp of a row
                      that has finalizers.
                    properties:
                      keysetColumn:
                        description: KeysetColumn is the column that List orders by
                          and compares with :after. It is the name column by default.
                        type: string
                      maxBytes:
                        anyOf:
                        - type: integer
                        - type: string
                        description: MaxBytes is 64Mi by default. It bounds a result
                          as MaxRows does.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      maxRows:
                        description: MaxRows is 5000 by default. A larger result is
                          read in pages if the SQL can page, and otherwise fails.
                        format: int32
                        type: integer
                      parameters:
                        description: Parameters are added to the built-in ones.
                        items:
                          description: Parameter declares a parameter of one query.
                          properties:
                            from:
                              description: From is Value, Field, LabelSelector, RequestNamespace,
                                RequestName, RequestUser, RequestUserUID, RequestUserGroups
                                or RequestUserExtra.
                              type: string
                            name:
                              type: string
                            path:
                              description: 'Path is in the object that is written,
                                for From: Field.'
                              type: string
                            type:
                              description: Type is that of Value or of the field.
                              type: string
                            value:
                              description: 'Value is the constant, for From: Value.'
                              type: string
                          required:
                          - from
                          - name
                          type: object
                        type: array
                      resultFormat:
                        description: ResultFormat is not supported, but for its default,
                          Rows.
                        type: string
                      sql:
                        description: SQL is one statement.
                        type: string
                      statements:
                        description: Statements take the place of SQL in a write,
                          and run in one transaction.
                        items:
                          type: string
                        type: array
                      timeout:
                        description: Timeout is 10s by default.
                        type: string
                    type: object
                  update:
                    description: Update also serves patches.
                    properties:
                      keysetColumn:
                        description: KeysetColumn is the column that List orders by
                          and compares with :after. It is the name column by default.
                        type: string
                      maxBytes:
                        anyOf:
                        - type: integer
                        - type: string
                        description: MaxBytes is 64Mi by default. It bounds a result
                          as MaxRows does.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      maxRows:
                        description: MaxRows is 5000 by default. A larger result is
                          read in pages if the SQL can page, and otherwise fails.
                        format: int32
                        type: integer
                      parameters:
                        description: Parameters are added to the built-in ones.
                        items:
                          description: Parameter declares a parameter of one query.
                          properties:
                            from:
                              description: From is Value, Field, LabelSelector, RequestNamespace,
                                RequestName, RequestUser, RequestUserUID, RequestUserGroups
                                or RequestUserExtra.
                              type: string
                            name:
                              type: string
                            path:
                              description: 'Path is in the object that is written,
                                for From: Field.'
                              type: string
                            type:
                              description: Type is that of Value or of the field.
                              type: string
                            value:
                              description: 'Value is the constant, for From: Value.'
                              type: string
                          required:
                          - from
                          - name
                          type: object
                        type: array
                      resultFormat:
                        description: ResultFormat is not supported, but for its default,
                          Rows.
                        type: string
                      sql:
                        description: SQL is one statement.
                        type: string
                      statements:
                        description: Statements take the place of SQL in a write,
                          and run in one transaction.
                        items:
                          type: string
                        type: array
                      timeout:
                        description: Timeout is 10s by default.
                        type: string
                    type: object
                  updateStatus:
                    description: UpdateStatus is Update by default.
                    properties:
                      keysetColumn:
                        description: KeysetColumn is the column that List orders by
                          and compares with :after. It is the name column by default.
                        type: string
                      maxBytes:
                        anyOf:
                        - type: integer
                        - type: string
                        description: MaxBytes is 64Mi by default. It bounds a result
                          as MaxRows does.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      maxRows:
                        description: MaxRows is 5000 by default. A larger result is
                          read in pages if the SQL can page, and otherwise fails.
                        format: int32
                        type: integer
                      parameters:
                        description: Parameters are added to the built-in ones.
                        items:
                          description: Parameter declares a parameter of one query.
                          properties:
                            from:
                              description: From is Value, Field, LabelSelector, RequestNamespace,
                                RequestName, RequestUser, RequestUserUID, RequestUserGroups
                                or RequestUserExtra.
                              type: string
                            name:
                              type: string
                            path:
                              description: 'Path is in the object that is written,
                                for From: Field.'
                              type: string
                            type:
                              description: Type is that of Value or of the field.
                              type: string
                            value:
                              description: 'Value is the constant, for From: Value.'
                              type: string
                          required:
                          - from
                          - name
                          type: object
                        type: array
                      resultFormat:
                        description: ResultFormat is not supported, but for its default,
                          Rows.
                        type: string
                      sql:
                        description: SQL is one statement.
                        type: string
                      statements:
                        description: Statements take the place of SQL in a write,
                          and run in one transaction.
                        items:
                          type: string
                        type: array
                      timeout:
                        description: Timeout is 10s by default.
                        type: string
                    type: object
                required:
                - list
                type: object
              resource:
                description: Resource is what clients see.
                properties:
                  additionalPrinterColumns:
                    description: AdditionalPrinterColumns take the place of Age.
                    items:
                      description: CustomResourceColumnDefinition specifies a column
                        for server side printing.
                      properties:
                        description:
                          description: description is a human readable description
                            of this column.
                          type: string
                        format:
                          description: |-
                            format is an optional OpenAPI type definition for this column. The 'name' format is applied
                            to the primary identifier column to assist in clients identifying column is the resource name.
                            See https://github.com/OAI/OpenAPI-Specification/blob/master/versions/2.0.md#data-types for details.
                          type: string
                        jsonPath:
                          description: |-
                            jsonPath is a simple JSON path (i.e. with array notation) which is evaluated against
                            each custom resource to produce the value for this column.
                          type: string
                        name:
                          description: name is a human readable name for the column.
                          type: string
                        priority:
                          description: |-
                            priority is an integer defining the relative importance of this column compared to others. Lower
                            numbers are considered higher priority. Columns that may be omitted in limited space scenarios
                            should be given a priority greater than 0.
                          format: int32
                          type: integer
                        type:
                          description: |-
                            type is an OpenAPI type definition for this column.
                            See https://github.com/OAI/OpenAPI-Specification/blob/master/versions/2.0.md#data-types for details.
                          type: string
                      required:
                      - jsonPath
                      - name
                      - type
                      type: object
                    type: array
                  categories:
                    items:
                      type: string
                    type: array
                  conversion:
                    description: Conversion is not supported, but for its default,
                      RoundTrip.
                    type: string
                  group:
                    type: string
                  kind:
                    type: string
                  listKind:
                    description: ListKind is Kind and "List" by default.
                    type: string
                  plural:
                    type: string
                  schema:
                    description: Schema is a structural OpenAPI schema, which may
                      have CEL rules. Give either it or SchemaFrom.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  schemaFrom:
                    description: SchemaFrom borrows the schema of a CustomResourceDefinition,
                      and follows its edits.
                    properties:
                      name:
                        type: string
                      version:
                        description: Version is the storage version by default.
                        type: string
                    required:
                    - name
                    type: object
                  scope:
                    description: Scope is Namespaced or Cluster.
                    type: string
                  selectableFields:
                    description: SelectableFields can be used in field selectors.
                    items:
                      description: SelectableField is a field that selectors may name.
                      properties:
                        column:
                          description: Column hands the selector's value to the list
                            query, as :<column> and :<column>_not.
                          type: string
                        jsonPath:
                          description: JSONPath is a plain path, such as .spec.customer.
                          type: string
                      required:
                      - jsonPath
                      type: object
                    type: array
                  shortNames:
                    items:
                      type: string
                    type: array
                  singular:
                    description: Singular is Kind in lower case by default.
                    type: string
                  subresources:
                    description: Subresources are status and scale.
                    properties:
                      scale:
                        description: scale indicates the custom resource should serve
                          a `/scale` subresource that returns an `autoscaling/v1`
                          Scale object.
                        properties:
                          labelSelectorPath:
                            description: |-
                              labelSelectorPath defines the JSON path inside of a custom resource that corresponds to Scale `status.selector`.
                              Only JSON paths without the array notation are allowed.
                              Must be a JSON Path under `.status` or `.spec`.
                              Must be set to work with HorizontalPodAutoscaler.
                              The field pointed by this JSON path must be a string field (not a complex selector struct)
                              which contains a serialized label selector in string form.
                              More info: https://kubernetes.io/docs/tasks/access-kubernetes-api/custom-resources/custom-resource-definitions#scale-subresource
                              If there is no value under the given path in the custom resource, the `status.selector` value in the `/scale`
                              subresource will default to the empty string.
                            type: string
                          specReplicasPath:
                            description: |-
                              specReplicasPath defines the JSON path inside of a custom resource that corresponds to Scale `spec.replicas`.
                              Only JSON paths without the array notation are allowed.
                              Must be a JSON Path under `.spec`.
                              If there is no value under the given path in the custom resource, the `/scale` subresource will return an error on GET.
                            type: string
                          statusReplicasPath:
                            description: |-
                              statusReplicasPath defines the JSON path inside of a custom resource that corresponds to Scale `status.replicas`.
                              Only JSON paths without the array notation are allowed.
                              Must be a JSON Path under `.status`.
                              If there is no value under the given path in the custom resource, the `status.replicas` value in the `/scale` subresource
                              will default to 0.
                            type: string
                        required:
                        - specReplicasPath
                        - statusReplicasPath
                        type: object
                      status:
                        description: |-
                          status indicates the custom resource should serve a `/status` subresource.
                          When enabled:
                          1. requests to the custom resource primary endpoint ignore changes to the `status` stanza of the object.
                          2. requests to the custom resource `/status` subresource ignore changes to anything other than the `status` stanza of the object.
                        type: object
                    type: object
                  version:
                    type: string
                  versions:
                    description: Versions are not supported.
                    items:
                      description: Version is not supported.
                      properties:
                        additionalPrinterColumns:
                          items:
                            description: CustomResourceColumnDefinition specifies
                              a column for server side printing.
                            properties:
                              description:
                                description: description is a human readable description
                                  of this column.
                                type: string
                              format:
                                description: |-
                                  format is an optional OpenAPI type definition for this column. The 'name' format is applied
                                  to the primary identifier column to assist in clients identifying column is the resource name.
                                  See https://github.com/OAI/OpenAPI-Specification/blob/master/versions/2.0.md#data-types for details.
                                type: string
                              jsonPath:
                                description: |-
                                  jsonPath is a simple JSON path (i.e. with array notation) which is evaluated against
                                  each custom resource to produce the value for this column.
                                type: string
                              name:
                                description: name is a human readable name for the
                                  column.
                                type: string
                              priority:
                                description: |-
                                  priority is an integer defining the relative importance of this column compared to others. Lower
                                  numbers are considered higher priority. Columns that may be omitted in limited space scenarios
                                  should be given a priority greater than 0.
                                format: int32
                                type: integer
                              type:
                                description: |-
                                  type is an OpenAPI type definition for this column.
                                  See https://github.com/OAI/OpenAPI-Specification/blob/master/versions/2.0.md#data-types for details.
                                type: string
                            required:
                            - jsonPath
                            - name
                            - type
                            type: object
                          type: array
                        mapping:
                          description: Mapping turns a row into an object, and back.
                            Its values name the columns of a query's result.
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              description: Annotations has a column for each key.
                              type: object
                            annotationsFrom:
                              description: AnnotationsFrom holds the other annotations,
                                as a JSON object.
                              type: string
                            creationTimestamp:
                              type: string
                            deletionTimestamp:
                              type: string
                            fields:
                              description: Fields are the rest of the object.
                              items:
                                description: Field puts a column into the object.
                                properties:
                                  column:
                                    type: string
                                  omitEmpty:
                                    description: OmitEmpty leaves the field out for
                                      NULL, which otherwise gives null.
                                    type: boolean
                                  path:
                                    description: Path is such as spec.customer, with
                                      no leading dot.
                                    type: string
                                  type:
                                    description: Type is string, the default, or integer,
                                      number, boolean, timestamp or json.
                                    type: string
                                required:
                                - column
                                - path
                                type: object
                              type: array
                            finalizers:
                              description: Finalizers holds a JSON array. It needs
                                DeletionTimestamp, and the queries update and markDeleted.
                              type: string
                            generation:
                              type: string
                            labels:
                              additionalProperties:
                                type: string
                              description: Labels has a column for each key.
                              type: object
                            labelsFrom:
                              description: LabelsFrom holds the other labels, as a
                                JSON object.
                              type: string
                            managedFields:
                              description: ManagedFields is not supported.
                              type: string
                            name:
                              description: Name holds a DNS subdomain. Give either
                                it or NameColumns.
                              type: string
                            nameColumns:
                              description: NameColumns are joined into the name.
                              items:
                                type: string
                              type: array
                            nameSeparator:
                              description: NameSeparator stands between them, and
                                in none of them. It is "-" by default.
                              type: string
                            namespace:
                              description: Namespace is required for a namespaced
                                resource.
                              type: string
                            onUnmappableRow:
                              description: OnUnmappableRow is Skip, the default, or
                                Fail.
                              type: string
                            ownerReferences:
                              description: OwnerReferences holds a JSON array.
                              type: string
                            resourceVersion:
                              description: ResourceVersion must change with every
                                write to the row.
                              type: string
                            uid:
                              description: UID is derived from the kind, the name
                                and the creation time if it is not mapped.
                              type: string
                          type: object
                        name:
                          type: string
                        schema:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        schemaFrom:
                          description: SchemaReference names one version of a CustomResourceDefinition.
                          properties:
                            name:
                              type: string
                            version:
                              description: Version is the storage version by default.
                              type: string
                          required:
                          - name
                          type: object
                        served:
                          type: boolean
                      required:
                      - name
                      type: object
                    type: array
                required:
                - group
                - kind
                - plural
                - scope
                - version
                type: object
              watch:
                description: Watch says how changes are found. By default the list
                  query runs every 5s while someone watches.
                properties:
                  bookmarkInterval:
                    description: BookmarkInterval is 1m by default. With 0s, an idle
                      watch gets no bookmarks.
                    type: string
                  deletedQuery:
                    description: 'DeletedQuery reads the rows that were deleted after
                      :since: their name and namespace columns at least.'
                    properties:
                      keysetColumn:
                        description: KeysetColumn is the column that List orders by
                          and compares with :after. It is the name column by default.
                        type: string
                      maxBytes:
                        anyOf:
                        - type: integer
                        - type: string
                        description: MaxBytes is 64Mi by default. It bounds a result
                          as MaxRows does.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      maxRows:
                        description: MaxRows is 5000 by default. A larger result is
                          read in pages if the SQL can page, and otherwise fails.
                        format: int32
                        type: integer
                      parameters:
                        description: Parameters are added to the built-in ones.
                        items:
                          description: Parameter declares a parameter of one query.
                          properties:
                            from:
                              description: From is Value, Field, LabelSelector, RequestNamespace,
                                RequestName, RequestUser, RequestUserUID, RequestUserGroups
                                or RequestUserExtra.
                              type: string
                            name:
                              type: string
                            path:
                              description: 'Path is in the object that is written,
                                for From: Field.'
                              type: string
                            type:
                              description: Type is that of Value or of the field.
                              type: string
                            value:
                              description: 'Value is the constant, for From: Value.'
                              type: string
                          required:
                          - from
                          - name
                          type: object
                        type: array
                      resultFormat:
                        description: ResultFormat is not supported, but for its default,
                          Rows.
                        type: string
                      sql:
                        description: SQL is one statement.
                        type: string
                      statements:
                        description: Statements take the place of SQL in a write,
                          and run in one transaction.
                        items:
                          type: string
                        type: array
                      timeout:
                        description: Timeout is 10s by default.
                        type: string
                    type: object
                  disabled:
                    description: Disabled removes the verb. It must be true if what
                      a list returns depends on the caller.
                    type: boolean
                  followerPollInterval:
                    description: FollowerPollInterval is not supported.
                    type: string
                  fullResyncInterval:
                    description: FullResyncInterval is how often Query reads all rows,
                      1m by default. 0s turns that off, and needs DeletedQuery.
                    type: string
                  historySize:
                    description: HistorySize is the number of changes that are kept
                      for watches that resume, 1000 by default.
                    format: int32
                    type: integer
                  notify:
                    description: Notify has PostgreSQL say when to poll.
                    properties:
                      channel:
                        description: Channel is an identifier. Any notification on
                          it starts a poll.
                        type: string
                    required:
                    - channel
                    type: object
                  pollInterval:
                    description: PollInterval is 5s by default.
                    type: string
                  query:
                    description: Query reads the rows whose version is above :since,
                      or all of them when that is NULL.
                    properties:
                      keysetColumn:
                        description: KeysetColumn is the column that List orders by
                          and compares with :after. It is the name column by default.
                        type: string
                      maxBytes:
                        anyOf:
                        - type: integer
                        - type: string
                        description: MaxBytes is 64Mi by default. It bounds a result
                          as MaxRows does.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      maxRows:
                        description: MaxRows is 5000 by default. A larger result is
                          read in pages if the SQL can page, and otherwise fails.
                        format: int32
                        type: integer
                      parameters:
                        description: Parameters are added to the built-in ones.
                        items:
                          description: Parameter declares a parameter of one query.
                          properties:
                            from:
                              description: From is Value, Field, LabelSelector, RequestNamespace,
                                RequestName, RequestUser, RequestUserUID, RequestUserGroups
                                or RequestUserExtra.
                              type: string
                            name:
                              type: string
                            path:
                              description: 'Path is in the object that is written,
                                for From: Field.'
                              type: string
                            type:
                              description: Type is that of Value or of the field.
                              type: string
                            value:
                              description: 'Value is the constant, for From: Value.'
                              type: string
                          required:
                          - from
                          - name
                          type: object
                        type: array
                      resultFormat:
                        description: ResultFormat is not supported, but for its default,
                          Rows.
                        type: string
                      sql:
                        description: SQL is one statement.
                        type: string
                      statements:
                        description: Statements take the place of SQL in a write,
                          and run in one transaction.
                        items:
                          type: string
                        type: array
                      timeout:
                        description: Timeout is 10s by default.
                        type: string
                    type: object
                type: object
            required:
            - dataSource
            - mapping
            - queries
            - resource
            type: object
          status:
            description: ProjectionStatus says whether and where a projection is served.
            properties:
              conditions:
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
                description: LastValid is the last spec that was served, with a borrowed
                  schema written out. It serves while an edit is broken or held, also
                  after a restart.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              observedGeneration:
                format: int64
                type: integer
              servedPaths:
                description: ServedPaths are such as /apis/store.example.com/v1/orders.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
