# Karmada's copies on east, with some of their marks.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {karmada.io/managed: "true"}
  annotations: {work.karmada.io/namespace: karmada-es-east}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: prices
  namespace: shop
  labels: {karmada.io/managed: "true"}
  annotations: {work.karmada.io/namespace: karmada-es-east}
data: {tax: "19"}
---
apiVersion: v1
kind: Service
metadata:
  name: till
  namespace: shop
  labels: {propagationpolicy.karmada.io/permanent-id: 0b1f6c1e-58a4-4d0b-9a57-6f1c2d3e4a5b, karmada.io/managed: "true"}
  annotations: {propagationpolicy.karmada.io/namespace: shop, propagationpolicy.karmada.io/name: till, work.karmada.io/namespace: karmada-es-east}
spec:
  selector: {app: till}
  ports: [{port: 80}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: till
  namespace: shop
  labels: {propagationpolicy.karmada.io/permanent-id: 0b1f6c1e-58a4-4d0b-9a57-6f1c2d3e4a5b, karmada.io/managed: "true"}
  annotations: {propagationpolicy.karmada.io/namespace: shop, propagationpolicy.karmada.io/name: till, work.karmada.io/namespace: karmada-es-east}
spec:
  replicas: 2
  selector: {matchLabels: {app: till}}
  template:
    metadata: {labels: {app: till}}
    spec:
      containers:
        - name: main
          image: images.example.com/till:1.0
          env: [{name: DEBUG, value: "1"}]
          envFrom: [{configMapRef: {name: prices}}]
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: budget
  namespace: shop
  labels: {karmada.io/managed: "true"}
  annotations: {work.karmada.io/namespace: karmada-es-east}
spec: {hard: {pods: "10"}}
