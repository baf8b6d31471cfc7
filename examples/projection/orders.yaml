# The table of orders.sql. A tenant's rows outlast its namespace, unless you add namespaceDeletionPolicy: Delete.
apiVersion: crisp.kubecrisp.io/v1alpha1
kind: CustomResourceProjection
metadata:
  name: orders
spec:
  dataSource:
    driver: postgres
    secretRef: {name: orders-db, namespace: kube-crisp}
  resource:
    group: store.example.com
    version: v1alpha1
    kind: Order
    plural: orders
    scope: Namespaced
    subresources:
      status: {}
    selectableFields:
      - {jsonPath: .spec.customer, column: customer}
    additionalPrinterColumns:
      - {name: Customer, type: string, jsonPath: .spec.customer}
      - {name: Phase, type: string, jsonPath: .status.phase}
    schema:
      type: object
      required: [spec]
      properties:
        spec:
          type: object
          required: [customer]
          properties:
            customer:
              type: string
              x-kubernetes-validations: [{rule: self == oldSelf, message: an order cannot change hands}]
            totalCents: {type: integer, minimum: 0, default: 0}
        status:
          type: object
          properties:
            phase: {type: string}
  queries:
    list:
      sql: |
        SELECT * FROM orders
        WHERE (tenant = :namespace OR :namespace IS NULL)
          AND (customer = :customer OR :customer IS NULL)
          AND (id > :after OR :after IS NULL)
        ORDER BY id LIMIT :limit
    get:
      sql: SELECT * FROM orders WHERE tenant = :namespace AND id = :name
    create:
      sql: |
        INSERT INTO orders (tenant, id, customer, total_cents, labels, annotations, finalizers)
        VALUES (:namespace, :name, :customer, :total_cents, :labels, :annotations, :finalizers)
        RETURNING *
    update:
      sql: |
        UPDATE orders
        SET total_cents = :total_cents, phase = :phase, labels = :labels, annotations = :annotations, finalizers = :finalizers
        WHERE tenant = :namespace AND id = :name AND version = :resourceVersion
        RETURNING *
    markDeleted:
      sql: UPDATE orders SET deleted_at = now() WHERE tenant = :namespace AND id = :name AND version = :resourceVersion RETURNING *
    delete:
      sql: DELETE FROM orders WHERE tenant = :namespace AND id = :name AND version = :resourceVersion
  mapping:
    name: id
    namespace: tenant
    resourceVersion: version
    creationTimestamp: created_at
    deletionTimestamp: deleted_at
    labelsFrom: labels
    annotationsFrom: annotations
    finalizers: finalizers
    fields:
      - {column: customer, path: spec.customer}
      - {column: total_cents, path: spec.totalCents, type: integer}
      - {column: phase, path: status.phase, omitEmpty: true}
  watch:
    query:
      sql: SELECT * FROM orders WHERE version > :since OR :since IS NULL ORDER BY version
    deletedQuery:
      sql: SELECT tenant, id FROM order_tombstones WHERE version > :since OR :since IS NULL
    notify: {channel: orders}
