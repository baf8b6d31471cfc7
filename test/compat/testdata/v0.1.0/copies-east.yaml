apiVersion: v1
kind: Namespace
metadata:
  annotations:
    skein.dev/made-by: sample-hub
    skein.dev/shape: 26a4b1956941e2c31a122bc4c1899f7b
    skein.dev/template-uid: 093c2a24-e236-4816-8846-4d9f2c085b18
  creationTimestamp: "2026-12-29T04:48:49Z"
  labels:
    kubernetes.io/metadata.name: shop
    skein.dev/hub: sample-hub
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:skein.dev/made-by: {}
          f:skein.dev/shape: {}
          f:skein.dev/template-uid: {}
        f:labels:
          f:skein.dev/hub: {}
    manager: skein-policy
    operation: Apply
    time: "2026-12-29T04:48:49Z"
  name: shop
  resourceVersion: "702"
  uid: ad193a78-d0ca-4315-a60a-10bb2dc45b2b
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: v1
data:
  tax: "19"
kind: ConfigMap
metadata:
  annotations:
    example.com/currency: EUR
    skein.dev/shape: 5a496d7b8d6b47e1df69c400d20b7521
    skein.dev/template-uid: 7333fcde-b43a-4fd5-a4f2-bf8e0d3cd853
  creationTimestamp: "2026-12-29T04:48:49Z"
  labels:
    region: coast
    skein.dev/hub: sample-hub
    tier: front
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:tax: {}
      f:metadata:
        f:annotations:
          f:example.com/currency: {}
          f:skein.dev/shape: {}
          f:skein.dev/template-uid: {}
        f:labels:
          f:region: {}
          f:skein.dev/hub: {}
          f:tier: {}
    manager: skein-policy
    operation: Apply
    time: "2026-12-29T04:48:49Z"
  name: prices.v1
  namespace: shop
  resourceVersion: "713"
  uid: d030d10c-4ff9-4e8c-bd1e-07228ee55fd9
---
apiVersion: v1
imagePullSecrets:
- name: mirror
kind: ServiceAccount
metadata:
  annotations:
    skein.dev/hub-image-pull-secrets: mirror
    skein.dev/hub-secrets: signing
    skein.dev/shape: 4e4714c14fdbfbe876df49138852317f
    skein.dev/template-uid: 164756ff-0901-409a-8e13-d6a4e86386ba
  creationTimestamp: "2026-12-29T04:48:49Z"
  labels:
    skein.dev/hub: sample-hub
    tier: front
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:imagePullSecrets: {}
      f:metadata:
        f:annotations:
          f:skein.dev/hub-image-pull-secrets: {}
          f:skein.dev/hub-secrets: {}
          f:skein.dev/shape: {}
          f:skein.dev/template-uid: {}
        f:labels:
          f:skein.dev/hub: {}
          f:tier: {}
      f:secrets:
        k:{"name":"signing"}: {}
    manager: skein-policy
    operation: Apply
    time: "2026-12-29T04:48:49Z"
  name: till
  namespace: shop
  resourceVersion: "714"
  uid: 25ee3470-d3ca-4ade-a1d7-6a51756b7b6a
secrets:
- name: signing
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  annotations:
    skein.dev/shape: 61b1154b43846c7d2c987d1ccbb9e881
    skein.dev/template-uid: e26133d7-30f1-4da1-a642-0a994eb00394
  creationTimestamp: "2026-12-29T04:48:49Z"
  labels:
    skein.dev/hub: sample-hub
    tier: front
  managedFields:
  - apiVersion: rbac.authorization.k8s.io/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:skein.dev/shape: {}
          f:skein.dev/template-uid: {}
        f:labels:
          f:skein.dev/hub: {}
          f:tier: {}
      f:rules: {}
    manager: skein-policy
    operation: Apply
    time: "2026-12-29T04:48:49Z"
  name: shop:reader
  resourceVersion: "703"
  uid: 5531087d-5717-4325-8ca0-4e940dc93fb2
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    skein.dev/shape: 92254bd31aae3aec67faf677ec77dc05
    skein.dev/template-uid: 9472f409-6c4a-42f3-be1e-a2c38f51de2f
  creationTimestamp: "2026-12-29T04:48:49Z"
  generation: 1
  labels:
    skein.dev/hub: sample-hub
    tier: front
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:skein.dev/shape: {}
          f:skein.dev/template-uid: {}
        f:labels:
          f:skein.dev/hub: {}
          f:tier: {}
      f:spec:
        f:minReadySeconds: {}
        f:progressDeadlineSeconds: {}
        f:replicas: {}
        f:revisionHistoryLimit: {}
        f:selector: {}
        f:strategy:
          f:rollingUpdate:
            f:maxSurge: {}
            f:maxUnavailable: {}
          f:type: {}
        f:template:
          f:metadata:
            f:labels:
              f:app: {}
          f:spec:
            f:containers:
              k:{"name":"main"}:
                .: {}
                f:args: {}
                f:command: {}
                f:envFrom: {}
                f:image: {}
                f:imagePullPolicy: {}
                f:name: {}
                f:resources:
                  f:requests:
                    f:cpu: {}
                f:terminationMessagePath: {}
                f:terminationMessagePolicy: {}
            f:dnsPolicy: {}
            f:restartPolicy: {}
            f:schedulerName: {}
            f:securityContext: {}
            f:serviceAccount: {}
            f:serviceAccountName: {}
            f:terminationGracePeriodSeconds: {}
    manager: skein-policy
    operation: Apply
    time: "2026-12-29T04:48:49Z"
  name: till
  namespace: shop
  resourceVersion: "718"
  uid: dc979980-03f1-4907-851d-414240ce28da
spec:
  minReadySeconds: 5
  progressDeadlineSeconds: 600
  replicas: 4
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: till
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 25%
    type: RollingUpdate
  template:
    metadata:
      labels:
        app: till
    spec:
      containers:
      - args:
        - --east
        command:
        - till
        envFrom:
        - configMapRef:
            name: prices.v1
        image: mirror.example.com/till:1.0
        imagePullPolicy: IfNotPresent
        name: main
        resources:
          requests:
            cpu: 500m
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      serviceAccount: till
      serviceAccountName: till
      terminationGracePeriodSeconds: 30
status: {}
---
apiVersion: v1
kind: ResourceQuota
metadata:
  annotations:
    skein.dev/shape: 736904b8f5105949e22dc3b5bc25a120
    skein.dev/template-uid: 142f94a9-bf86-4a9e-af55-568d0fe54112
  creationTimestamp: "2026-12-29T04:48:49Z"
  labels:
    skein.dev/hub: sample-hub
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:skein.dev/shape: {}
          f:skein.dev/template-uid: {}
        f:labels:
          f:skein.dev/hub: {}
      f:spec:
        f:hard:
          f:cpu: {}
    manager: skein-policy
    operation: Apply
    time: "2026-12-29T04:48:49Z"
  name: budget
  namespace: shop
  resourceVersion: "716"
  uid: 4892c574-12c0-4a7a-b7ec-8d81de991d11
spec:
  hard:
    cpu: "6"
status: {}
