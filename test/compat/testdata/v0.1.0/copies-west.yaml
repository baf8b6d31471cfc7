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
  resourceVersion: "704"
  uid: d8ad8666-5d08-4f0d-8bc9-3d67f6f06de2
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
    skein.dev/shape: 2d2d7a8ea71e5117d34de54ba67fc2a6
    skein.dev/template-uid: 7333fcde-b43a-4fd5-a4f2-bf8e0d3cd853
  creationTimestamp: "2026-12-29T04:48:49Z"
  labels:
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
          f:skein.dev/shape: {}
          f:skein.dev/template-uid: {}
        f:labels:
          f:skein.dev/hub: {}
          f:tier: {}
    manager: skein-policy
    operation: Apply
    time: "2026-12-29T04:48:49Z"
  name: prices.v1
  namespace: shop
  resourceVersion: "711"
  uid: 23b54a3d-fb06-4816-a360-bdb2c8303893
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
  resourceVersion: "712"
  uid: 73a71670-8c5e-43f4-850f-5f8e5eef0be9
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
  resourceVersion: "705"
  uid: 3395a6db-4be6-4408-b3de-9b3561882f9c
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
    skein.dev/shape: 5963e191e5ec338438da2f6d8dbfef6f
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
  resourceVersion: "719"
  uid: 3a7d34d7-ceb3-4079-ba16-cf079ccd7f06
spec:
  progressDeadlineSeconds: 600
  replicas: 3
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
      - envFrom:
        - configMapRef:
            name: prices.v1
        image: images.example.com/till:1.0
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
  resourceVersion: "715"
  uid: 35bbb54c-4f21-44be-b74f-198078a14f54
spec:
  hard:
    cpu: "4"
status: {}
