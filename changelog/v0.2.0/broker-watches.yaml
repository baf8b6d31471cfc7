changelog:
  - type: FIX
    description: >-
      The broker syncer renews each watch after broker.SyncerConfig.WatchTimeout, 2 minutes by default. That finds a silent watch, a withdrawn
      permission and a restored server, which could take an hour. It no longer lists everything every 30 to 60 minutes, and Ready fails during a new list.
    issueLink: https://github.com/skein/skein/issues/16
  - type: FIX
    description: >-
      The broker syncer finishes a large list over a slow link, does not take a web page for an empty list, and goes on past an object that it
      cannot encode. It makes the first five repairs of a copy at once.
    issueLink: https://github.com/skein/skein/issues/16
