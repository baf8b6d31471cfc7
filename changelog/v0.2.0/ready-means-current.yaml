changelog:
  - type: FIX
    description: >-
      Every informer notices a silent watch, withdrawn RBAC and a restored server, and falls back to a plain list when a streaming one never ends. Watches are renewed every two minutes, which Options.WatchTimeout changes.
    issueLink: https://github.com/skein/skein/issues/16
  - type: FIX
    description: >-
      A kind that only plain controllers or reads use makes its cluster Degraded when it cannot be watched. A web console's address is no longer Ready, and a slow link no longer restarts a list without end.
    issueLink: https://github.com/skein/skein/issues/16
  - type: FIX
    description: >-
      One object that does not decode or makes a transform panic, or one refused namespace, no longer stops its whole kind. The cluster is Degraded, with the new reason InvalidObject for the first two, where it had WatchFailed.
    issueLink: https://github.com/skein/skein/issues/16
  - type: FIX
    description: >-
      An informer stops with the last loop that uses it. First attempts come before retries, Result.Priority works, and Owns queues one key for an event.
    issueLink: https://github.com/skein/skein/issues/16
  - type: FIX
    description: >-
      events.Options.MaxBacklogBytes, 32 MiB by default, bounds the events that wait for a handler. Past it, a handler gets each object's net effect.
    issueLink: https://github.com/skein/skein/issues/16
  - type: FIX
    description: >-
      An Optional kind that a cluster does not serve no longer makes it Degraded or holds up readiness. input.NotServed names those clusters.
    issueLink: https://github.com/skein/skein/issues/16
  - type: FIX
    description: >-
      Search by text finds values that have a dotted capital I or a Kelvin sign.
    issueLink: https://github.com/skein/skein/issues/16
  - type: NEW_FEATURE
    description: >-
      Watcher.StuckObjects, ClusterStatus.Stuck and two gauges give the objects whose hooks fail or are slow. The option Timeout of loops and event watchers bounds a hook.
    issueLink: https://github.com/skein/skein/issues/16
  - type: NEW_FEATURE
    description: >-
      multicluster.NewCache gives a manager of your own the cache that members have, with its checks.
    issueLink: https://github.com/skein/skein/issues/16
