# The projection that each test edits. Its SQL suits all three databases: PostgreSQL takes a parameter's type from its first use,
# hence the comparison before the IS NULL.
dataSource:
  secretRef: {name: db, namespace: default}
resource:
  group: store.example.com
  version: v1
  kind: Order
  plural: orders
  scope: Namespaced
  selectableFields: [{jsonPath: .spec.customer}, {jsonPath: .spec.total}]
  schema:
    type: object
    properties:
      spec:
        type: object
        properties:
          customer: {type: string, description: Who pays.}
          total: {type: integer, minimum: 0}
      status:
        type: object
        properties:
          shipped: {type: integer}
queries:
  list:
    sql: SELECT * FROM orders WHERE tenant = :namespace OR :namespace IS NULL ORDER BY id
  get:
    sql: SELECT * FROM orders WHERE tenant = :namespace AND id = :name
  create:
    sql: >-
      INSERT INTO orders (tenant, id, version, customer, total, shipped, tier, labels, note, annotations, finalizers, owners)
      VALUES (:namespace, :name, next_version(), :customer, :total, :shipped, :tier, :labels, :note, :annotations, :finalizers, :owners)
  update:
    sql: >-
      UPDATE orders SET version = next_version(), customer = :customer, total = :total, shipped = :shipped, tier = :tier,
      labels = :labels, note = :note, annotations = :annotations, finalizers = :finalizers, owners = :owners
      WHERE tenant = :namespace AND id = :name AND version = :resourceVersion
  markDeleted:
    sql: UPDATE orders SET version = next_version(), deleted = CURRENT_TIMESTAMP WHERE tenant = :namespace AND id = :name
  delete:
    sql: DELETE FROM orders WHERE tenant = :namespace AND id = :name AND version = :resourceVersion
mapping:
  name: id
  namespace: tenant
  resourceVersion: version
  creationTimestamp: created
  deletionTimestamp: deleted
  labels: {tier: tier}
  labelsFrom: labels
  annotations: {example.com/note: note}
  annotationsFrom: annotations
  finalizers: finalizers
  ownerReferences: owners
  fields:
    - {column: customer, path: spec.customer, omitEmpty: true}
    - {column: total, path: spec.total, type: integer, omitEmpty: true}
    - {column: shipped, path: status.shipped, type: integer, omitEmpty: true}
watch:
  pollInterval: 20ms
