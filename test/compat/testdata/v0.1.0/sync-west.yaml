clusterID: west
localNamespace: imported
broker: {namespace: broker, kubeconfig: broker.kubeconfig}
resources:
  - apiVersion: v1
    kind: ConfigMap
    direction: import
    brokerLabelSelector: via=broker
    brokerFieldSelector: metadata.name!=private
