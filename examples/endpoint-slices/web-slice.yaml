# What Kubernetes makes for a Service "web" with the label example.com/share=true. skein dev up runs no controllers.
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: web-x7k2p
  namespace: default
  labels:
    example.com/share: "true"
    kubernetes.io/service-name: web
    endpointslice.kubernetes.io/managed-by: endpointslice-controller.k8s.io
addressType: IPv4
ports: [{name: http, port: 8080, protocol: TCP}]
endpoints:
  - addresses: [10.1.0.5]
    conditions: {ready: true}
    zone: zone-a
    nodeName: node-1
    targetRef: {kind: Pod, namespace: default, name: web-0}
    hints: {forZones: [{name: zone-a}]}
