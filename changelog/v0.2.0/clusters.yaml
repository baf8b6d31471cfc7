changelog:
  - type: FIX
    description: >-
      After the hub is restored from a backup, sharded replicas give each cluster one owner again, where some were served by none.
      A Secret that two conventions select takes its restored content, and a watch that has not noticed a restore confirms no removal.
    issueLink: https://github.com/skein/skein/issues/16
  - type: BREAKING_CHANGE
    description: >-
      A manager fails to start if multicluster.NewWatcher was given it twice with one name, where the second watcher's health checks replaced the first's.
      On different managers, the later watcher's series are labelled name#2. So are those of loops that share a name across calls of multicluster.Single.
      A watcher's series go when its manager stops. To upgrade: give each watcher on a manager its own Options.Name.
    issueLink: https://github.com/skein/skein/issues/16
  - type: NEW_FEATURE
    description: >-
      A controller-runtime controller that a handler adds to a member has a loop's series of runs and queue depth, for each cluster, labelled loop="controller/<name>".
      The alerts on loops now fire for it too.
    issueLink: https://github.com/skein/skein/issues/16
  - type: NEW_FEATURE
    description: >-
      multicluster.CacheUntil lets a member's controller watch the hub's cache without leaving an event handler behind when the connection ends.
    issueLink: https://github.com/skein/skein/issues/16
  - type: FIX
    description: >-
      A request to a cluster that has just been removed, such as a late Event, no longer leaves a series of rest_client_requests_total behind.
    issueLink: https://github.com/skein/skein/issues/16
