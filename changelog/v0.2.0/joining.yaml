changelog:
  - type: BREAKING_CHANGE
    description: >-
      skein cluster join tries the token at the address that it stores, and fails if the token is refused or the certificate does not fit.
      With --server, or a kubeconfig that skips verification, it finds the member's own CA. Joining again replaces a token that no longer works.
      To upgrade: where the kubeconfig leads through a gateway, pass the member's own address with --server.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      Joining again with no --server keeps the stored address, and a list of namespaces that you put on the Secret. It no longer gives a confined cluster
      whose account is gone the default access to all namespaces. To upgrade: pass --server to move a cluster that v0.1.0 joined, and pass the roles again to restore a lost account.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      Each hub has its own account on a member. A second hub that joins it under the same name no longer takes or deletes the first one's.
      Accounts that v0.1.0 made stay as they are, with the hub that has their Secret. To upgrade: if two hubs already share an account, run skein cluster leave on one,
      and join again on both. To remove an account of v0.1.0 whose Secret is gone, give leave --joined-by none.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      An Argo CD or Istio cluster whose name is not valid, such as an ARN, gets a derived name, where it was rejected. Argo CD's key config may be missing.
      Istio's Secret of --type=config names its cluster by its annotation, and no longer "config". To upgrade: look at the Secrets that skein cluster list shows as Rejected,
      since those will join. To keep the name "config", set the annotation skein.dev/cluster-name on that Secret first.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      Merge keys, and blanked credentials or repeated fields in a context that is not in use, no longer have a kubeconfig refused, and the command takes the auth-provider oidc.
      To upgrade: kubeconfig.Parse no longer looks for blanked credentials; Read and ToSecret refuse them in the current context.
    issueLink: https://github.com/skein/skein/issues/15
  - type: FIX
    description: >-
      The command waits for a slow login plugin, and a watcher gives one six times its ProbeTimeout. A plugin that fails is named as the cause.
    issueLink: https://github.com/skein/skein/issues/15
  - type: FIX
    description: >-
      skein cluster leave lists the copies that stay on the member, with the commands that remove them. Join labels a cluster before any policy can select it.
      skein dev up deletes no kubeconfig that has gained other contexts, or whose fleet is only slow to answer.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      skein cluster leave no longer deletes a Secret of Argo CD, Cluster API or Istio, which took the cluster from that tool too. It fails and changes nothing.
      To upgrade: remove the cluster from that tool, or delete the Secret with kubectl.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      The Terraform provider refuses an attribute that a spec does not have. A misspelt one was dropped, which could send a workload to every cluster or lift a quota.
      For that, spec is dynamic in the provider's schema. To upgrade: correct or remove what tofu validate names, and use try() to read an attribute of a spec that you did not set.
      tofu show and tofu console cannot read a state of v0.1.0 until the next tofu apply, which may be -refresh-only.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      The file of skein sync, and the chart's sync.config, refuse an empty list of namespaces in a resource, which granted and exported all of them. To upgrade: leave the key out if you mean all.
    issueLink: https://github.com/skein/skein/issues/15
