changelog:
  - type: BREAKING_CHANGE
    description: >-
      The policy controller needs this release's CRDs. skein hub adds their new fields if it may update CRDs. Otherwise, before you upgrade,
      run skein crds | kubectl apply --server-side --force-conflicts -f -. If you write the hub's roles yourself, add the rights in
      docs/policy.md for custom kinds and for a hub that runs workloads.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      The last valid spec of a policy, an override or a quota stays in effect through an invalid edit and a restart, and the CRD refuses a misspelt
      key in spec.overall. To stop one, delete it. Before you upgrade, correct those whose Valid is False: a quota among them has its
      correct keys enforced.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      An edit that brings in a cluster which does not exist, and drops one that does, is held with the reason UnknownCluster. To swap a
      cluster for one that is still to join, make the two changes one after the other.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      A copy that an edit moves stays until the new one is healthy, and the end of a drain's grace period no longer removes a workload
      that nothing stands in for. Services and dependencies stay as long as the workload, also when propagateDeps is taken out. Where two
      copies must never run at once, set failover.cluster.purgeMode to Directly. To remove an old copy sooner, delete it on the member.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      A move no longer deletes claims, volumes, snapshots, CRDs, Namespaces, or workloads whose claims would go with them. They are Retained
      until their template is deleted. To free their storage sooner, delete the objects labelled skein.dev/retained=true on the member.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      A Job, or a Pod that is not restarted, never runs again once it has ended, and is not made again if it is deleted on its member or its
      cluster has left. Shares
      of completions are fixed once, and an Indexed Job goes whole to one cluster. To run a Job again, delete and create it. To run one that was deleted or has left, give skein.dev/reschedule a new value.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      Custom workloads are divided, counted against quotas, sent with their dependencies and judged by their conditions. Those that v0.1.0
      placed stay whole until they or their policy are edited. To keep all replicas on each cluster, make the policy Duplicated.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      With retain-replicas, a Placement and the quotas have the copies' real replicas, and a drain raises the other clusters by those of the
      drained one. Before a drain, check that the other autoscalers' maximums and the quota allow the sum.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      Quotas count the replicas and requests that overrides set. A template that is then above its quota keeps its copies, which get no edit
      until it fits; raise spec.overall. Use above the limit makes Satisfied False.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      A storage class, an ingress class, IP families, node ports, and a Pod's priority class and pull secrets no longer travel if the hub
      filled them in. Copies keep the values that they have. To have the same value on every new copy, set it in the template.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      A Job or CronJob that the hub runs too is not sent to new clusters, and other such workloads get the condition MembersOnly. Label each
      namespace of templates skein.dev/templates=only, or run to have both. A namespace with a quota of no Pods needs no label.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      Policies select clusters by their Secrets' labels too, under those of the KubernetesCluster. What v0.1.0 placed stays until it or its
      policy is edited. The policy's Effective is False meanwhile. Before that edit, set a label on the
      KubernetesCluster to overrule the Secret's.
    issueLink: https://github.com/skein/skein/issues/15
  - type: BREAKING_CHANGE
    description: >-
      A restored Placement holds its copies until its template, policy, overrides and clusters are back. To remove the copies of a template
      that is not restored, delete its Placement.
    issueLink: https://github.com/skein/skein/issues/15
  - type: FIX
    description: >-
      A KubernetesCluster that is restored ahead of its Secret keeps its labels and taints.
    issueLink: https://github.com/skein/skein/issues/15
  - type: FIX
    description: >-
      The copies of a template that is deleted while their cluster has left are removed if it returns within a week.
    issueLink: https://github.com/skein/skein/issues/15
  - type: FIX
    description: >-
      Copies stay when their template stops being one, as when a controller adopts it.
    issueLink: https://github.com/skein/skein/issues/15
  - type: FIX
    description: An edit that a member's copy gets while skein takes it over is undone like any other.
    issueLink: https://github.com/skein/skein/issues/20
