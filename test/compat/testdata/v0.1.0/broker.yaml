apiVersion: v1
data:
  count: "3"
  local: here
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-29T04:48:27Z"
  labels:
    share: "true"
    team: tills
  name: open
  namespace: orders
  resourceVersion: "653"
  uid: 4774231f-0a28-465f-b348-d3f3a41e30c6
---
apiVersion: v1
data:
  count: "3"
  local: here
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-29T04:48:27Z"
  labels:
    share: "true"
    team: tills
  name: withdrawn
  namespace: orders
  resourceVersion: "654"
  uid: 9dc7bef9-3f3b-4212-92dc-d796308e3459
---
apiVersion: v1
data:
  count: "3"
kind: ConfigMap
metadata:
  annotations:
    skein.dev/local-source: '{"kind":"ConfigMap","namespace":"orders","name":"open","uid":"4774231f-0a28-465f-b348-d3f3a41e30c6","syncer":"orders","digest":"72bde0ac6b358a5a44f1076e"}'
  creationTimestamp: "2026-12-29T04:48:27Z"
  labels:
    origin-team: tills
    share: "true"
    submariner-io/clusterID: east
    submariner-io/originatingNamespace: orders
    via: broker
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        .: {}
        f:count: {}
      f:metadata:
        f:annotations:
          .: {}
          f:skein.dev/local-source: {}
        f:labels:
          .: {}
          f:origin-team: {}
          f:share: {}
          f:submariner-io/clusterID: {}
          f:submariner-io/originatingNamespace: {}
          f:via: {}
    manager: skein-broker
    operation: Update
    time: "2026-12-29T04:48:27Z"
  name: open-orders-east-2f7f5c0c2a
  namespace: broker
  resourceVersion: "655"
  uid: 5466866f-1bd1-4765-b14b-e5753f5ac666
---
apiVersion: v1
data:
  count: "3"
kind: ConfigMap
metadata:
  annotations:
    skein.dev/local-source: '{"kind":"ConfigMap","namespace":"orders","name":"withdrawn","uid":"9dc7bef9-3f3b-4212-92dc-d796308e3459","syncer":"orders","digest":"72bde0ac6b358a5a44f1076e"}'
  creationTimestamp: "2026-12-29T04:48:27Z"
  labels:
    origin-team: tills
    share: "true"
    submariner-io/clusterID: east
    submariner-io/originatingNamespace: orders
    via: broker
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        .: {}
        f:count: {}
      f:metadata:
        f:annotations:
          .: {}
          f:skein.dev/local-source: {}
        f:labels:
          .: {}
          f:origin-team: {}
          f:share: {}
          f:submariner-io/clusterID: {}
          f:submariner-io/originatingNamespace: {}
          f:via: {}
    manager: skein-broker
    operation: Update
    time: "2026-12-29T04:48:27Z"
  name: withdrawn-orders-east-28e461c46b
  namespace: broker
  resourceVersion: "656"
  uid: bc6b1ce2-844b-4ebc-bfe2-cdc37231a8f6
---
apiVersion: v1
data:
  count: "3"
kind: ConfigMap
metadata:
  annotations:
    skein.dev/broker-source: '{"kind":"ConfigMap","namespace":"broker","name":"open-orders-east-2f7f5c0c2a","uid":"5466866f-1bd1-4765-b14b-e5753f5ac666","scope":"a8240f83c7ca","digest":"72bde0ac6b358a5a44f1076e"}'
  creationTimestamp: "2026-12-29T04:48:27Z"
  labels:
    origin-team: tills
    share: "true"
    submariner-io/clusterID: east
    submariner-io/originatingNamespace: orders
    via: broker
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        .: {}
        f:count: {}
      f:metadata:
        f:annotations:
          .: {}
          f:skein.dev/broker-source: {}
        f:labels:
          .: {}
          f:origin-team: {}
          f:share: {}
          f:submariner-io/clusterID: {}
          f:submariner-io/originatingNamespace: {}
          f:via: {}
    manager: skein-broker
    operation: Update
    time: "2026-12-29T04:48:27Z"
  name: open-orders-east-2f7f5c0c2a
  namespace: imported
  resourceVersion: "658"
  uid: d36e7b11-964a-4876-b714-27bd8035415f
---
apiVersion: v1
data:
  count: "3"
kind: ConfigMap
metadata:
  annotations:
    skein.dev/broker-source: '{"kind":"ConfigMap","namespace":"broker","name":"withdrawn-orders-east-28e461c46b","uid":"bc6b1ce2-844b-4ebc-bfe2-cdc37231a8f6","scope":"a8240f83c7ca","digest":"72bde0ac6b358a5a44f1076e"}'
  creationTimestamp: "2026-12-29T04:48:27Z"
  labels:
    origin-team: tills
    share: "true"
    submariner-io/clusterID: east
    submariner-io/originatingNamespace: orders
    via: broker
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        .: {}
        f:count: {}
      f:metadata:
        f:annotations:
          .: {}
          f:skein.dev/broker-source: {}
        f:labels:
          .: {}
          f:origin-team: {}
          f:share: {}
          f:submariner-io/clusterID: {}
          f:submariner-io/originatingNamespace: {}
          f:via: {}
    manager: skein-broker
    operation: Update
    time: "2026-12-29T04:48:27Z"
  name: withdrawn-orders-east-28e461c46b
  namespace: imported
  resourceVersion: "657"
  uid: 90d7d6e5-5db3-4db8-be89-e9d45152903a
