changelog:
  - type: NEW_FEATURE
    description: >-
      Package providers has sources of clusters besides Secrets. providers.Static takes a fixed list. providers.Kubeconfig follows the contexts of files and folders,
      and providers.Contexts those that kubectl has. providers.ClusterProfile follows SIG-Multicluster's cluster inventory. A source that is broken or missing removes no cluster.
    issueLink: https://github.com/skein/skein/issues/18
  - type: NEW_FEATURE
    description: >-
      kubeconfig.DeriveName gives the cluster name for another tool's name, and kubeconfig.ToRESTConfig the configuration of a trusted kubeconfig's current context.
    issueLink: https://github.com/skein/skein/issues/18
  - type: FIX
    description: >-
      kubeconfig.FromRESTConfig keeps a credential plugin's settings for the cluster, as the extension client.authentication.k8s.io/exec.
    issueLink: https://github.com/skein/skein/issues/18
