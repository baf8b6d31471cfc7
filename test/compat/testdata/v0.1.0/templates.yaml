apiVersion: v1
kind: Namespace
metadata:
  creationTimestamp: "2026-12-29T04:48:46Z"
  labels:
    kubernetes.io/metadata.name: shop
  name: shop
  resourceVersion: "669"
  uid: 093c2a24-e236-4816-8846-4d9f2c085b18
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
  creationTimestamp: "2026-12-29T04:48:46Z"
  labels:
    tier: front
  name: prices.v1
  namespace: shop
  resourceVersion: "670"
  uid: 7333fcde-b43a-4fd5-a4f2-bf8e0d3cd853
---
apiVersion: v1
imagePullSecrets:
- name: mirror
kind: ServiceAccount
metadata:
  creationTimestamp: "2026-12-29T04:48:46Z"
  labels:
    tier: front
  name: till
  namespace: shop
  resourceVersion: "671"
  uid: 164756ff-0901-409a-8e13-d6a4e86386ba
secrets:
- name: signing
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  creationTimestamp: "2026-12-29T04:48:46Z"
  labels:
    tier: front
  name: shop:reader
  resourceVersion: "672"
  uid: e26133d7-30f1-4da1-a642-0a994eb00394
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
    skein.dev/reschedule: "1"
  creationTimestamp: "2026-12-29T04:48:46Z"
  generation: 1
  labels:
    tier: front
  name: till
  namespace: shop
  resourceVersion: "673"
  uid: 9472f409-6c4a-42f3-be1e-a2c38f51de2f
spec:
  progressDeadlineSeconds: 600
  replicas: 7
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
