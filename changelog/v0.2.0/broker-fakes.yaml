changelog:
  - type: BREAKING_CHANGE
    description: >-
      broker.Syncer no longer yields the processor after each write, so a unit test that syncs more than 100 objects through fake clients
      is likelier to fill their watches. Raise watch.DefaultChanSize in such a test, as docs/broker.md says. Real servers are not affected.
    issueLink: https://github.com/skein/skein/issues/16
