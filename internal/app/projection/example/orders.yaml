# The table "orders" of orders.db as a Kubernetes resource. An edit to this file takes effect when it is saved.
apiVersion: crisp.kubecrisp.io/v1alpha1
kind: CustomResourceProjection
metadata:
  name: orders
spec:
  dataSource:
    driver: sqlite
    # With --example, every Secret stands for orders.db.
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
      - jsonPath: .spec.customer
    additionalPrinterColumns:
      - {name: Customer, type: string, jsonPath: .spec.customer}
      - {name: Cents, type: integer, jsonPath: .spec.totalCents}
      - {name: Phase, type: string, jsonPath: .status.phase}
      - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      type: object
      description: Order is a row of the table "orders".
      required: [spec]
      properties:
        spec:
          type: object
          required: [customer]
          properties:
            customer: {type: string, description: Who pays for the order.}
            totalCents: {type: integer, minimum: 0, default: 0, description: What the order costs.}
        status:
          type: object
          properties:
            phase: {type: string, enum: [Pending, Shipped]}
  queries:
    list:
      sql: SELECT * FROM orders WHERE :namespace IS NULL OR tenant = :namespace ORDER BY tenant, id
    get:
      sql: SELECT * FROM orders WHERE tenant = :namespace AND id = :name
    create:
      sql: |
        INSERT INTO orders (tenant, id, customer, total_cents, labels, annotations, finalizers)
        VALUES (:namespace, :name, :customer, :total_cents, :labels, :annotations, :finalizers)
    update:
      sql: |
        UPDATE orders
        SET customer = :customer, total_cents = :total_cents, phase = :phase,
            labels = :labels, annotations = :annotations, finalizers = :finalizers
        WHERE tenant = :namespace AND id = :name AND version = :resourceVersion
    markDeleted:
      sql: |
        UPDATE orders SET deleted_at = strftime('%Y-%m-%dT%H:%M:%SZ')
        WHERE tenant = :namespace AND id = :name AND version = :resourceVersion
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
    pollInterval: 1s
