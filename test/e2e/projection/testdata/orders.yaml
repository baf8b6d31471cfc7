dataSource:
  driver: postgres
  secretRef: {namespace: kube-crisp, name: $ns}
resource:
  group: $group
  version: v1
  kind: Order
  plural: orders
  scope: Namespaced
  schema:
    type: object
    description: An order of the shop.
    properties:
      spec:
        type: object
        properties:
          customer: {type: string, description: Who pays for the order.}
          replicas: {type: integer, minimum: 0}
          items:
            type: array
            items: {type: object, properties: {sku: {type: string}, count: {type: integer}}}
      status:
        type: object
        properties:
          phase: {type: string}
          replicas: {type: integer}
  additionalPrinterColumns:
    - {name: Customer, type: string, jsonPath: .spec.customer}
  subresources:
    status: {}
    scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
queries:
  list:
    sql: |
      SELECT * FROM orders
      WHERE (:namespace::text IS NULL OR tenant = :namespace) AND (:after::text IS NULL OR id > :after)
      ORDER BY id LIMIT :limit
  get:
    sql: SELECT * FROM orders WHERE tenant = :namespace AND id = :name
  create:
    sql: |
      INSERT INTO orders (tenant, id, customer, replicas, items, author, labels, annotations, finalizers, owners)
      VALUES (:namespace, :name, :customer, :replicas, :items, :user, :labels, :annotations, :finalizers, :owners)
      RETURNING *
  update:
    sql: |
      UPDATE orders SET customer = :customer, replicas = :replicas, items = :items, phase = :phase, author = :user,
        labels = :labels, annotations = :annotations, finalizers = :finalizers, owners = :owners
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
  ownerReferences: owners
  fields:
    - {column: customer, path: spec.customer, omitEmpty: true}
    - {column: replicas, path: spec.replicas, type: integer, omitEmpty: true}
    - {column: items, path: spec.items, type: json, omitEmpty: true}
    - {column: phase, path: status.phase, omitEmpty: true}
watch:
  pollInterval: 200ms
