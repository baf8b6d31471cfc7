# On top of values.yaml.
priorityClassName: system-cluster-critical
tolerations: [{key: example.com/spot, operator: Exists}]
hub:
  replicas: 1
  clusterNamespace: kube-public
  search: {url: "https://search.example.com", tlsSecret: search-tls, serviceType: LoadBalancer, addressReaders: []}
  extraArgs: [--survey-interval=5m]
  kubeconfigSecrets: ["123", fleet]
  allowPrograms: [/plugins/login]
  clusterProfiles: {providers: [{name: login, execConfig: {apiVersion: client.authentication.k8s.io/v1, command: /plugins/login}}]}
  initContainers: [{name: plugins, image: plugins}, {name: own, image: plugins, securityContext: {runAsUser: 7}}]
  env: [{name: GOMEMLIMIT, value: 900MiB}]
projection:
  replicas: 1
  tlsSecret: ""
  volumes: [{name: data, persistentVolumeClaim: {claimName: orders}}]
  volumeMounts: [{name: data, mountPath: /data}]
