apiVersion: search.karmada.io/v1alpha1
kind: ResourceRegistry
metadata:
  name: workloads
spec:
  targetCluster: {}
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment}
    - {apiVersion: v1, kind: Pod}
    - {apiVersion: v1, kind: Service, namespace: default}
