clusterID: east
name: orders
workers: 2
keepNamespaces: true
broker: {namespace: broker, kubeconfig: broker.kubeconfig, context: broker}
resources:
  - apiVersion: v1
    kind: ConfigMap
    namespaces: [orders]
    labelSelector: share=true
    fieldSelector: metadata.name!=private
    direction: export
    uniqueNames: true
    renameLabels: {team: origin-team}
    setLabels: {via: broker}
    dropFields: [data.local]
    resyncPeriod: 10m
