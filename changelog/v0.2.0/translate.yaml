changelog:
  - type: NEW_FEATURE
    description: >-
      The package translate runs a function for one key across clusters, and again only when the result of one of its reads changes. It writes, repairs and
      prunes the outputs. Each records its key and its sources, so that an unread cluster holds only what came from it. multicluster.Status.Stuck names the
      keys that fail, the series skein_translation_* count what is held, and debug.Translation says why an object exists.
    issueLink: https://github.com/skein/skein/issues/19
