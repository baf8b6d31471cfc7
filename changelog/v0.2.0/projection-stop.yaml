changelog:
  - type: FIX
    description: >-
      A projection server that is stopped before it has listed the projections answers 503 to the end. It could answer 404 for a moment,
      which tells the garbage collector that the objects are gone.
    issueLink: https://github.com/skein/skein/issues/16
