# Typed code for the kinds that most controllers need. make generate writes it.
packages:
  - package: k8s.io/api/core/v1
    kinds: [ConfigMap, Namespace, Node, Pod, Secret, Service, ServiceAccount]
    out: core/v1
  - package: k8s.io/api/discovery/v1
    kinds: [EndpointSlice]
    out: discovery/v1
  - package: k8s.io/api/apps/v1
    kinds: [DaemonSet, Deployment, ReplicaSet, StatefulSet]
    out: apps/v1
  - package: k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1
    kinds: [CustomResourceDefinition]
    out: apiextensions/v1
  - package: k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1
    kinds: [CustomResourceDefinition]
    out: apiextensions/v1beta1
