# All three parts, with text that YAML would take for something else if the chart left it bare.
image: {repository: "images.example.com:5000/skein", tag: "1.10", pullSecrets: ["123"]}
podAnnotations: {example.com/note: "key: value\n# {{ not a template }}"}
nodeSelector: {example.com/spot: "no"}
hub:
  controllers: [policy, search]
  id: "0x10"
  replicas: 2
  policy:
    resources: [deployments.apps, configmaps]
    propagateNamespaces: true
sync:
  enabled: true
  broker: {namespace: broker, kubeconfigSecret: "true"}
  config:
    clusterID: "on"
    name: share
    workers: 2
    localNamespace: "007"
    resources:
      - {apiVersion: v1, kind: ConfigMap, plural: configmaps, namespaces: ["null"], labelSelector: share=true, setLabels: {shared: "yes"}}
      - {apiVersion: v1, kind: ServiceAccount, plural: serviceaccounts, direction: export, labelSelector: share=true}
      - {apiVersion: policy/v1, kind: PodDisruptionBudget, plural: poddisruptionbudgets, direction: import}
      - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, plural: priorityclasses, clusterScoped: true, direction: import, labelSelector: share=true}
projection:
  enabled: true
  replicas: 2
  datasourceNamespaces: [kube-crisp]
  groupSuffixes: [example.com]
  tlsSecret: projection-tls
