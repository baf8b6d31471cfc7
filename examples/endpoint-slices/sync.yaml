# What share/share.go does, for skein sync. Each member needs its own clusterID.
clusterID: &cluster east
name: endpoint-slices
keepNamespaces: true
broker:
  namespace: slice-broker # The BROKER_K8S_ variables give the rest.
resources:
  - apiVersion: discovery.k8s.io/v1
    kind: EndpointSlice
    labelSelector: example.com/share=true
    uniqueNames: true
    renameLabels:
      kubernetes.io/service-name: multicluster.kubernetes.io/service-name
    setLabels:
      endpointslice.kubernetes.io/managed-by: endpoint-slices.example.com
      multicluster.kubernetes.io/source-cluster: *cluster
    dropFields: [endpoints.nodeName, endpoints.targetRef, endpoints.hints]
    brokerLabelSelector: endpointslice.kubernetes.io/managed-by=endpoint-slices.example.com,!kubernetes.io/service-name,submariner-io/originatingNamespace
