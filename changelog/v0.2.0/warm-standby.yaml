changelog:
  - type: NEW_FEATURE
    description: >-
      With multicluster.Options.WarmStandby, a replica that is not the leader keeps its connections and caches, runs no hook, and has its writes to members
      refused with multicluster.ErrStandby. Once it leads, it starts without listing again. multicluster.Status.Standby tells whether it is waiting.
    issueLink: https://github.com/skein/skein/issues/17
  - type: NEW_FEATURE
    description: >-
      Under multicluster.Single, a manager with controller-runtime's EnableWarmup also starts its loops' informers before it leads. Hooks still wait for the election.
    issueLink: https://github.com/skein/skein/issues/17
