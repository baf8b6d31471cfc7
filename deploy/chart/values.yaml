image:
  # Where you have pushed the image, as with make push-image.
  repository: skein
  # The default is the chart's appVersion. A digest replaces the tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# For every Pod.
logLevel: info
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

# skein hub
hub:
  enabled: true
  # Out of cluster, policy and search. The first always runs.
  controllers: [cluster]
  # Where the cluster Secrets are. The default is the release's namespace.
  clusterNamespace: ""
  # The mark of this hub's copies and documents. Set it if you may restore or move the hub. The default is the UID of that namespace.
  id: ""
  # Lets the hub patch Secrets in that namespace, to renew the tokens of skein cluster join --token-lifetime.
  tokenRenewal:
    enabled: true
    # The only clusters whose Secrets it may patch. The default is every Secret there, since RBAC cannot select by label.
    clusters: []
  # Names of Secrets in the release's namespace, whose keys are kubeconfig files. Each context is a cluster. Their plugins run.
  kubeconfigSecrets: []
  clusterProfiles:
    # The "providers" of the provider file, each with a name and an execConfig. With none, no ClusterProfile is read.
    providers: []
    # Where the ClusterProfiles are. The default is where the cluster Secrets are.
    namespaces: []
  # The programs that a cluster Secret's kubeconfig may run.
  allowPrograms: []
  policy:
    # The kinds that may be propagated, such as [deployments.apps, services]. The hub can read them in all namespaces.
    # propagateDeps needs the dependencies' kinds too: configmaps, secrets, serviceaccounts, persistentvolumeclaims.
    resources: []
    propagateNamespaces: false
    # Lets the hub patch all propagation policies, to take Karmada's finalizer off one that is being deleted. skein convert drops that finalizer.
    removeKarmadaFinalizers: false
  search:
    # Where callers reach the search Service, which exists with one replica only. The default is the leading Pod's address.
    url: ""
    # A Secret with tls.crt, tls.key and, for a private CA, ca.crt. It needs url. The default is a certificate made at each start.
    tlsSecret: ""
    # Another type needs one replica, as url does.
    serviceType: ClusterIP
    # The groups that may look the address up. What they may search is up to their own roles.
    addressReaders: ["system:authenticated"]
  # One leads, and the others stand by.
  replicas: 1
  resources: {requests: {cpu: 100m, memory: 128Mi}}
  extraArgs: []
  env: []
  volumes: []
  volumeMounts: []
  # They can copy credential plugins into one of the volumes, since the image has none.
  initContainers: []

# skein sync, on a member
sync:
  enabled: false
  broker:
    namespace: ""
    # A Secret with the key "kubeconfig".
    kubeconfigSecret: ""
  # The config file, without "broker". For the roles, each of its resources also has "plural" and, if true, "clusterScoped":
  #   clusterID: east
  #   localNamespace: imported
  #   resources: [{apiVersion: v1, kind: ConfigMap, plural: configmaps, namespaces: [shop]}]
  config: {}
  # One leads, and the others stand by.
  replicas: 1
  resources: {requests: {cpu: 50m, memory: 64Mi}}
  extraArgs: []
  env: []
  volumes: []
  volumeMounts: []

# skein projection serve
projection:
  enabled: false
  # Where the Secrets with DSNs are. The server can read every Secret there.
  datasourceNamespaces: []
  # The domains whose groups may be served. The default is all.
  groupSuffixes: []
  # A Secret with tls.crt, tls.key and ca.crt, for the Service's name. Without it, each Pod makes its own, which the cluster verifies.
  tlsSecret: ""
  # All of them serve.
  replicas: 1
  resources: {requests: {cpu: 100m, memory: 128Mi}}
  extraArgs: []
  env: []
  volumes: []
  volumeMounts: []
