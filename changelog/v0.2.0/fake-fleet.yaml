changelog:
  - type: NEW_FEATURE
    description: >-
      fleettest.Fake runs the real watcher over clusters in memory, with no program and no port, also inside testing/synctest.
      A test can add, label, cut, heal and remove clusters, and restart the watcher.
    issueLink: https://github.com/skein/skein/issues/18
  - type: NEW_FEATURE
    description: >-
      fleettest.Fleet.StartWatcher makes and starts a manager and a watcher on real API servers, waits until the clusters are ready, and stops them when the test ends.
    issueLink: https://github.com/skein/skein/issues/18
